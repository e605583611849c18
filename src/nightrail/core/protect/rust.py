"""Rust's tests that live inside source files."""

import re
from collections.abc import Iterator

from nightrail.core.source import closing, code, compact

TEST_ATTRIBUTE = r"#\[(?:\w{1,30}::)?(?:test|rstest|test_case|wasm_bindgen_test)\b"
_FOR_TESTS = re.compile(rf"{TEST_ATTRIBUTE}|#\[cfg\((?:all\((?:[^()]{{0,80}},)?)?test[,)]")
_BOUNDARY = re.compile(r"[(\[{;]")
_MODULE = re.compile(r"\bmod\s++\w++\s*+$")
_DEFINED = re.compile(r"\b(?:fn|const|static|struct|enum|type|mod|as|macro_rules!)\s++(\w+)")
_DEEPEST = 8


def inline_tests(source: str, scope: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each item that exists only for tests, with the headers of the modules around it. Takes the output of `code`."""
    inside = any(map(_FOR_TESTS.search, scope))
    start = position = 0
    while boundary := _BOUNDARY.search(source, position):
        position = boundary.end() if boundary[0] == ";" else closing(source, boundary.start())
        if boundary[0] in "([":
            continue
        header = source[start : boundary.start()]
        if boundary[0] == "{" and _MODULE.search(header) and len(scope) < _DEEPEST:
            yield from inline_tests(source[boundary.end() : position - 1], (*scope, compact(header)))
        elif inside or _FOR_TESTS.search(compact(header)):
            yield scope, source[start:position]
        start = position


def altered_inline_tests(before: str, after: str, allow_new: bool) -> str | None:
    old, new = (
        {(scope, compact(item)): item for scope, item in inline_tests(code(text, "rust"))} for text in (before, after)
    )
    if old.keys() - new.keys():
        return "its inline tests were changed or removed"
    added = [item for key, item in new.items() if key not in old]
    if added and not allow_new:
        return "inline tests were added"
    # A name defined in the test module wins over the one that `use super::*` brings in.
    used = set(re.findall(r"(?<![.\w])\w+", " ".join(old.values())))
    names = (_DEFINED.search(item) for item in added if not re.search(TEST_ATTRIBUTE, item))
    shadowed = next((name[1] for name in names if name and name[1] in used), None)
    return f"a new test-only `{shadowed}` replaces the one that its tests use" if shadowed else None
