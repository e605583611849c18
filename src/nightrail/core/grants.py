"""The one function that says whether a grant opens a path."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from nightrail.core.router import Ending

Decision = Literal["requested", "granted", "denied", "refused"]


class Exemption(Struct, frozen=True, rename="camel"):
    item: str
    path: str
    decision: Decision
    actor: str
    expires_at: str | None = None  # ISO 8601
    used_in_round: int | None = None
    reason: str = ""


def opens(grant: Exemption, item: str | None, path: str, *, mode: str, now: float | None, expiry: float | None) -> bool:
    """`expiry` is the grant's, in epoch seconds, or None if it does not parse. Anything missing shuts the door."""
    return (
        mode == "ask"
        and grant.decision == "granted"
        and grant.actor.startswith("human:")
        and (grant.item, grant.path) == (item, path)
        and grant.used_in_round is None
        and now is not None
        and expiry is not None
        and now < expiry
    )


def lapse(paths: Sequence[str]) -> Ending:
    return Ending("expired", f"the grant for {', '.join(paths)} ran out before the work landed", paths=tuple(paths))
