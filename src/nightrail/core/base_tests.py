"""What it shows when a change's tests are run without the rest of the change."""

import re

from nightrail.core.digest import failed_tests
from nightrail.core.events import Finding

WORDS: dict[Finding, str] = {
    "fail": "fail without the change",
    "pass": "pass without the change",
    "unrunnable": "could not run without the change",
    "red_anyway": "inconclusive: the checks were already red",
}

_NOT_LOADED = re.compile(
    r"ImportError|ModuleNotFoundError|SyntaxError|errors? during collection|no tests ran"
    r"|\[(?:attr-defined|import)[\w-]*\]"
    r"|Cannot find (?:module|package)|MODULE_NOT_FOUND|Failed to (?:load|resolve)|Test suite failed to run|error TS\d"
    r"|\[(?:build|setup) failed\]|could not compile|COMPILATION ERROR|Compilation failed|LoadError|command not found"
)
_ASSERTED = re.compile(r"AssertionError|^E +assert |ERR_ASSERTION|--- FAIL:|panicked at|Expected:", re.MULTILINE)


def read_failure(output: str, exit_code: int | None, timed_out: bool) -> Finding:
    """Tests that never got as far as an assertion prove nothing."""
    if timed_out or exit_code in (126, 127) or (_NOT_LOADED.search(output) and not _ASSERTED.search(output)):
        return "unrunnable"
    return "fail"


def fails_anew(with_tests: str, without: str) -> bool:
    """For a check that is red on the base as well: whether it names a failing test that it did not name there."""
    return not set(failed_tests(with_tests.splitlines())) <= set(failed_tests(without.splitlines()))
