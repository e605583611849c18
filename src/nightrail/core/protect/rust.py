"""Rust's tests that live inside source files."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from nightrail.core.change import Change, Read, read_text
from nightrail.core.protect.rustdoc import doctests, switched_off
from nightrail.core.source import closing, code, compact

TEST_ATTRIBUTE = r"#\[(?:\w{1,30}::)?(?:test|rstest|test_case|wasm_bindgen_test)\b"
_FOR_TESTS = re.compile(rf"{TEST_ATTRIBUTE}|#\[cfg\((?:all\((?:[^()]{{0,80}},)?)?test[,)]")
_BOUNDARY = re.compile(r"[(\[{;]")
_MODULE = re.compile(r"\bmod\s++\w++\s*+$")
_DEFINED = re.compile(r"\b(?:fn|const|static|struct|enum|type|mod|as|macro_rules!)\s++(\w+)")
_DECLARED = re.compile(r"((?:#\[[^\]]{0,200}\]\s*+){0,9})(?:pub(?:\([^)]{0,80}\))?\s++)?\bmod\s++(\w++)\s*+;")
_CONDITION = r"\[(cfg\((?!test\))[^\]]{0,200})\]"
_ROOTS = ("lib.rs", "main.rs", "mod.rs")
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


def unplugged(changes: Sequence[Change], before: Read, after: Read) -> dict[str, str]:
    """The changed files through which tests that are still there are no longer compiled."""
    paths = [change.path for change in changes if change.path.endswith(".rs")]
    beside = {posixpath.join(posixpath.dirname(path), name) for path in paths for name in _ROOTS}
    kept: dict[str, list[set[str]]] = {}
    for module, conditions in (each for path in beside.union(paths) for each in _modules(path, after)):
        kept.setdefault(module, []).append(conditions)
    found = {}
    for path in paths:
        if _conditions(path, after) - _conditions(path, before) and _has_tests(path, before):
            found[path] = "a new `cfg` may keep its tests from being compiled"
        elif switched_off(read_text(before, path), read_text(after, path)):
            found[path] = "a new `cfg`, macro, block or fence tag may keep an example in its doc comments from failing"
        for module, conditions in _modules(path, before):
            is_kept = any(now <= conditions for now in kept.get(module, ()))
            if not is_kept and _has_tests(module, before) and _has_tests(module, after):
                found[path] = f"the tests of {module} may no longer be compiled"
    return found


def _conditions(path: str, read: Read) -> Counter[str]:
    """Those on the whole file, and on whether doctests are being collected."""
    source = compact(code(read_text(read, path), "rust"))
    return Counter(re.findall(rf"#!{_CONDITION}", source) + re.findall(r"\bnot\(doc(?:test)?\)", source))


def _modules(path: str, read: Read) -> Iterator[tuple[str, set[str]]]:
    """The files that a file's `mod NAME;` lines bring in, and on what conditions."""
    for attributes, name in _DECLARED.findall(code(read_text(read, path), "rust")):
        folders = (posixpath.dirname(path), path.removesuffix(".rs"))
        for place in (posixpath.join(folder, name) + end for folder in folders for end in (".rs", "/mod.rs")):
            if place != path and read(place) is not None:
                yield place, set(re.findall(_CONDITION, compact(attributes)))


def _has_tests(path: str, read: Read) -> bool:
    pending, seen = [path], {path}
    while pending:
        text = read_text(read, name := pending.pop())
        if re.search(TEST_ATTRIBUTE, code(text, "rust")) or doctests(text):
            return True
        pending += (below := {module for module, _ in _modules(name, read)} - seen)
        seen |= below
    return False


def altered_inline_tests(before: str, after: str, allow_new: bool) -> str | None:
    if {compact(each.source) for each in doctests(before)} - {compact(each.source) for each in doctests(after)}:
        return "the examples in its doc comments, which are tests, were changed or removed"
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
