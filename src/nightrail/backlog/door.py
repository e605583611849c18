"""The exemption door. One object both gives out grants and spends them, so neither can be wired without the other."""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from nightrail.backlog.database import Database
from nightrail.backlog.items import Item
from nightrail.core.grants import Decision, Exemption, opens

_SELECT = (
    "SELECT e.id, i.id, path, decision, actor, expires_at, used_in_round, reason "
    "FROM exemptions AS e JOIN items AS i ON i.seq = e.item WHERE "
)


def moment_of(text: str | None) -> float | None:
    """Epoch seconds, or None for anything but a full time with its zone."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Door:
    def __init__(self, database: Database, mode: str, clock: Callable[[], float] = time.time) -> None:
        self.database, self.mode, self._clock = database, mode, clock

    def listed(self) -> list[Exemption]:
        return list(self._where("i.project = ? AND i.state != 'dropped'", self.database.project).values())

    def history(self, item: Item) -> list[Exemption]:
        return list(self._where("e.item = ?", item.seq).values())

    def open_for(self, item: Item) -> dict[int, Exemption]:
        """The item's grants that are valid at this moment, by their row."""
        return {
            row: grant
            for row, grant in self._where("e.item = ?", item.seq).items()
            if opens(grant, item.id, grant.path, mode=self.mode, now=self._clock(), expiry=moment_of(grant.expires_at))
        }

    def open_paths(self, item: Item) -> tuple[str, ...]:
        return tuple(sorted({grant.path for grant in self.open_for(item).values()}))

    def spend(self, rows: Collection[int], round_number: int) -> None:
        for row in rows:
            self.database.query(
                "UPDATE exemptions SET used_in_round = ? WHERE id = ? AND used_in_round IS NULL", round_number, row
            )

    def record(
        self, item: Item, path: str, decision: Decision, actor: str, expires_at: str | None = None, reason: str = ""
    ) -> None:
        """A person's decision takes the place of the request, and of any unspent decision, for that path."""
        replaced = {"requested": "'requested'", "refused": "''"}.get(decision, "'requested', 'granted', 'denied'")
        with self.database.transaction():
            self.database.query(
                "DELETE FROM exemptions WHERE item = ? AND path = ? AND used_in_round IS NULL "
                f"AND decision IN ({replaced})",
                *(item.seq, path),
            )
            self.database.query(
                "INSERT INTO exemptions (item, path, decision, actor, expires_at, reason) VALUES (?, ?, ?, ?, ?, ?)",
                *(item.seq, path, decision, actor, expires_at, reason),
            )

    def withdraw_requests(self, item: Item) -> None:
        self.database.query("DELETE FROM exemptions WHERE item = ? AND decision = 'requested'", item.seq)

    def _where(self, condition: str, value: object) -> dict[int, Exemption]:
        return {
            row: Exemption(*fields)
            for row, *fields in self.database.query(f"{_SELECT}{condition} ORDER BY e.id", value)
        }
