"""What can go wrong: errors for the user, and faults that a node reports."""

from typing import Literal

from msgspec import Struct


class NightrailError(Exception):
    """A problem that the user can mend. Its text says what happened, where, and what to do next."""


class ConfigError(NightrailError):
    """The loop's definition cannot be run."""


class NotFound(NightrailError):
    """There is no such project, run, item or device."""


FaultKind = Literal[
    "config",  # would fail the same way again: a missing program, an unknown model
    "auth",  # not logged in, or out of credit
    "transient",  # worth another try: a 5xx, a crash, silence
    "rate_limit",  # a 429: another try, then the fallback agent
    "usage_limit",  # a subscription's window is closed
    "timeout",
    "budget",  # the call reached the money that it was given
    "stopped",  # the runner ended it
    "unclear",  # a review with no single verdict
]


class Fault(Struct, frozen=True, omit_defaults=True, rename="camel"):
    kind: FaultKind
    message: str
    resets_at: float | None = None  # epoch seconds at which a usage window opens again
