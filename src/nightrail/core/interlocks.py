"""The two interlocks. Crossing one aborts; no check runs."""

from collections.abc import Iterable, Sequence

from nightrail.core.change import Change
from nightrail.core.path_policy import PathPolicy
from nightrail.core.router import Ending

ABORT_PRODUCTION = 91
ABORT_FORBIDDEN = 92


def check_interlocks(
    patterns: Sequence[str], settings: Iterable[tuple[str, str]], policy: PathPolicy, changes: Iterable[Change]
) -> Ending | None:
    """`settings` pairs a description of each env file and variable with its text, which is never repeated."""
    for source, text in settings if patterns else ():
        folded = text.casefold()
        for pattern in patterns:
            if pattern.casefold() in folded:
                return Ending("abort", f'{source} points at production (matched "{pattern}")', ABORT_PRODUCTION)
    if paths := policy.forbidden_in(changes):
        return Ending("abort", "the work touched paths the rails forbid", ABORT_FORBIDDEN, tuple(paths))
    return None


def searchable(content: bytes) -> str:
    return content.replace(b"\0", b"").decode(errors="replace")  # with the NULs gone, UTF-16 can be searched too
