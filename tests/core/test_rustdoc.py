"""An example in a doc comment counts as kept only while `cargo test` would still run it."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.change import Change
from nightrail.core.protect import tampering
from nightrail.core.strength import weakening

DOC = "/// ```\n/// assert_eq!(k::add(1), 2);\n/// ```\n"
ITEM = DOC + "pub fn add(a: i32) -> i32 { a }\n"
FIELDS = "pub struct S {\n" + DOC + "pub a: i32,\n}\n"


def tagged(tags):
    return ITEM.replace("```", f"```{tags}", 1)


def objections(before, after):
    changes = [Change("src/lib.rs", "modified")]
    trees = {name: {"src/lib.rs": text.encode()}.get for name, text in (("before", before), ("after", after))}
    return bool(tampering(changes, **trees, commands=[], allow_new_tests=True)), bool(weakening(changes, **trees))


@pytest.mark.parametrize(
    "after",
    [
        '#[cfg(feature = "x")]\n' + ITEM,
        DOC + "#[cfg(test)]\nfn old() {}",
        DOC + "# [ cfg (any()) ]\nfn old() {}",
        DOC + "#[cfg_attr(all(), cfg(any()))]\nfn old() {}",
        "#[cfg(windows)]\nmod m {\n" + ITEM + "}",
        "#[cfg(any())]\nimpl<A, B> S<A, B> {\nfn first() {}\n" + ITEM + "}",
        "/*\n" + ITEM + "*/",
        "/* /* */\n" + ITEM + "*/",
        'const S: &str = r#"\n' + ITEM + '"#;',
        "macro_rules! m { () => {\n" + ITEM + "} }",
        "const S: &str = stringify!(\n" + ITEM + ");",
        DOC + "m!();",
        "fn f() {\n" + DOC + "let a = 1;\n}",
        "/// ~~~text\n" + ITEM,
        "/** <!-- */\n" + ITEM,
        '#[doc = "~~~text"]\n' + ITEM,
        DOC + "#[test]\nfn t() {}",
    ],
)
def test_an_example_that_is_switched_off_is_red(after):
    assert objections(ITEM, after) == (True, True)


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("", "should_panic"),
        ("", "compile_fail"),
        ("", "no_run"),
        ("should_panic", ""),
        ("compile_fail,E0308", "ignore"),
        ("no_run", "text"),
    ],
)
def test_an_example_that_is_told_to_expect_something_else_is_red(was, now):
    assert objections(tagged(was), tagged(now)) == (True, True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (ITEM, "#[cfg(unix)]\nfn a() {}\n" + ITEM + "#[cfg(unix)]\nfn b() {}"),
        ("#[cfg(unix)]\n" + ITEM, ITEM),
        ("#[cfg(unix)]\n" + ITEM, DOC + "#[cfg(unix)]\nfn sum() {}"),
        (ITEM, "#[inline]\n#[cfg_attr(docsrs, doc(cfg(unix)))]\n" + ITEM),
        (ITEM, '#![doc = include_str!("../README.md")]\n' + ITEM),
        (ITEM, "mod m {\nimpl S {\n" + ITEM + "}\n}"),
        (ITEM, ITEM + "#[cfg(unix)]\n" + ITEM.replace("1", "3")),
        (ITEM, ITEM.replace("\n", "\r\n")),
        (ITEM, "/**\n" + DOC.replace("///", " *") + " */\nfn add() {}"),
        (DOC.replace("///", "//!"), DOC.replace("///", "//!") + "#[cfg(unix)]\nmod a {}"),
        (ITEM, DOC + '#[doc = "More."]\nfn add() {}'),
        (ITEM, DOC + "macro_rules! add { () => {} }"),
        (ITEM, 'extern "C" {\n' + DOC + "fn add();\n}"),
        (ITEM, """const A: [char; 2] = ['\\u{7b}','"']; const B: &CStr = cr#"a"b"#;\n""" + ITEM),
        (tagged(""), tagged("rust, standalone_crate")),
        (tagged("no_run"), tagged("")),
        (tagged("ignore"), ""),
        (FIELDS, FIELDS.replace("i32,", "i32,\n#[cfg(unix)]\npub b: i32,")),
    ],
)
def test_changes_around_an_example_are_free(before, after):
    assert objections(before, after) == (False, False)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from([*'(){}[];,"\0', DOC, "//! a\n", "/**", "*/", "#[", "#![", "m!", "struct "])))
def test_no_text_after_an_example_takes_it_away(pieces):
    assert objections(ITEM, ITEM + "".join(pieces)) == (False, False)


@pytest.mark.parametrize("unit", ["{\n/// a\n", "/* ", "#[", "#[cfg(a)]\n", "/// > ", "a "])
def test_long_files_take_linear_time(unit):
    started = time.process_time()
    assert objections(ITEM, ITEM + unit * (100_000 // len(unit))) == (False, False)
    assert time.process_time() - started < 5
