"""A push, and why one did not arrive."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from nightrail.journal.home import state_home

Kind = Literal["abort", "alert", "request", "ended", "discarded", "abort_discarded", "report", "test"]


class Push(Struct, frozen=True):
    kind: Kind
    title: str
    body: str
    screen: tuple[str, ...]  # as `links.link` takes it
    critical: bool = False
    series: str | None = None  # a push replaces any of its series that still waits

    @property
    def urgent(self) -> bool:
        """Whether it passes quiet hours. Whoever asks for a test is awake."""
        return self.kind in ("abort", "alert", "test")


class Undelivered(Exception):
    """Its text is shown to every device, so it holds no part of the push URL."""


class Refused(Undelivered):
    """The service will never take this push, though it may take others."""


def push_folder() -> Path:
    """Holds the senders' locks. It is made with the first push URL, so without it a run need not open the database."""
    return state_home() / "push"
