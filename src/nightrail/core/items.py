"""A backlog item, and the one table of what can become of it."""

import re
import unicodedata
from typing import Literal

from msgspec import Struct

from nightrail.core.errors import NightrailError

State = Literal["ready", "running", "blocked", "done", "failed", "dropped"]
Move = Literal["claim", "tick", "land", "requeue", "give_up", "block", "unblock", "retry", "drop"]

TRANSITIONS: dict[tuple[State, Move], State] = {
    ("ready", "claim"): "running",
    ("ready", "tick"): "done",  # in the file that it was imported from
    ("ready", "retry"): "ready",
    ("ready", "drop"): "dropped",
    ("running", "land"): "done",
    ("running", "requeue"): "ready",
    ("running", "give_up"): "failed",
    ("running", "block"): "blocked",
    ("blocked", "unblock"): "ready",
    ("blocked", "retry"): "ready",
    ("blocked", "drop"): "dropped",
    ("failed", "retry"): "ready",
    ("failed", "drop"): "dropped",
    ("done", "drop"): "dropped",
}
DEFAULT_PRIORITY = 100
MOST_TEXT_CHARS = 1_000_000
VALID_ID = re.compile(r"\w[\w.-]{0,79}")


class Draft(Struct, frozen=True, kw_only=True):
    """An item that is not yet in the backlog."""

    text: str  # its first line is the title
    id: str | None = None  # made from the title if there is none
    priority: int = DEFAULT_PRIORITY
    after: tuple[str, ...] = ()  # the `id`s of drafts in the same batch, or of items
    done: bool = False
    file: str | None = None  # its own loopfile, from the project's root
    key: str | None = None  # what it is in its source: a draft whose key is known is not added again


def moved(item: str, state: State, move: Move) -> State:
    if (state, move) not in TRANSITIONS:
        cure = " Stop the night first: nightrail stop" if state == "running" else ""
        raise NightrailError(f'cannot {move} "{item}": it is {state}.{cure}')
    return TRANSITIONS[state, move]


def title_of(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def slug(title: str) -> str:
    ascii_title = unicodedata.normalize("NFKD", title[:200]).encode("ascii", "ignore").decode()
    words = "-".join(re.findall(r"[a-z0-9]+", ascii_title.lower()))
    return (words if len(words) <= 32 else words[:33].rpartition("-")[0] or words[:32]) or "item"
