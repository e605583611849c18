"""Whether a script that a check runs is part of the check, or the program under test."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from nightrail.core.change import Read
from nightrail.core.protect.layout import is_product, is_test, is_tooling, names_a_check
from nightrail.core.protect.shell import resolve
from nightrail.core.source import code, compact, language_of

Role = Literal[
    "check",
    "verdict",  # part of the check, unless some command examines its output
    "self-test",  # a program with assertions about itself, which alone are part of the check
    "program",
]

_SHELL_SHEBANG = re.compile(r"#![^\n]{0,80}sh\b")
_RUNS_TESTS = re.compile(
    r"\b(?:pytest|-m unittest|jest|vitest|mocha|rspec|(?:go|cargo|npm|yarn|pnpm|make|mvnw?|gradlew?|rake) test)\b"
)
_SHELL_FUNCTION = re.compile(r"(?m)^(?:function )?(\w++) ?(?:\(\)|\{)")
_JUDGING_FUNCTION = re.compile(r"assert|expect|check|fail")
_ASSERTION = re.compile(r"(?m)^([ \t]*+)((?:self\.|console\.)?(?:assert|refute)\w*+[ .(](?!=).*|expect\(.*)")
_FAILS_ON_PURPOSE = re.compile(
    r"(?:\b_?exit!?|\bSystemExit|\bexitCode ?=)(?:\( ?| )(?!0\s*+(?:[);]|$)|[)=])|\b(?:unittest|pytest)\.main\("
    r"|\b(?:raise|throw new) Assertion|\babort[ (]",
    re.MULTILINE,
)
_DEFINITION = re.compile(r"\b(?:def|class|function|const) (\w++)(?! = (?:require|await)\b)")
_REACHES_OUT = re.compile(r"""\b(?:subprocess|child_process|require_relative|sys\.path)\b|(?:require\(|from )["']\.""")
_IMPORT = re.compile(r"(?m)^(?:from|import) (\w++)")
_VERBOSITY = {"-v", "-q", "--verbose", "--quiet"}


def is_shell(path: str, text: str) -> bool:
    if text.startswith("#!"):
        return bool(_SHELL_SHEBANG.match(text))
    return posixpath.splitext(path)[1] in (".sh", ".bash", "") and "\0" not in text


def role_by_name(path: str, *, observed: bool) -> Role | None:
    if is_test(path) or names_a_check(path) or (is_tooling(path) and not observed):
        return "check"
    return "program" if observed or is_product(path) else None


def shell_role(path: str, text: str, *, observed: bool, sourced: bool) -> Role:
    if _RUNS_TESTS.search(text):
        return "check"
    functions = _SHELL_FUNCTION.findall(text)
    is_library = sourced and functions and not any(map(_JUDGING_FUNCTION.search, functions))
    return role_by_name(path, observed=observed) or ("program" if is_library else "verdict")


def program_role(path: str, text: str, arguments: Sequence[str], read: Read) -> Role:
    """The role of a Python, JavaScript or Ruby file whose name says nothing."""
    source = _code(path, text)
    found = _ASSERTION.findall(source)
    # Any program may reject its input, so one that is given some must assert at its top level.
    given_input = not _VERBOSITY.issuperset(arguments)
    claims = [claim for indent, claim in found if not (indent and given_input)]
    if not claims:
        return "verdict" if not given_input and _FAILS_ON_PURPOSE.search(source) else "program"
    about_itself = set(_DEFINITION.findall(source)).intersection(re.findall(r"\b(\w++)\(", " ".join(claims)))
    modules = (resolve(posixpath.dirname(path), name) for name in _IMPORT.findall(source))
    imports_project = any(read(module + end) is not None for module in modules for end in (".py", "/__init__.py"))
    return "self-test" if about_itself and not imports_project and not _REACHES_OUT.search(text) else "verdict"


def lost_assertions(path: str, before: str, after: str) -> bool:
    old, new = (Counter(compact(claim) for _, claim in _ASSERTION.findall(_code(path, t))) for t in (before, after))
    return bool(old - new)


def _code(path: str, text: str) -> str:
    language = language_of(path)
    return code(text, language) if language else text
