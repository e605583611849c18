"""A project's items, as stored."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct

from nightrail.backlog.database import Database
from nightrail.core.errors import NotFound
from nightrail.core.items import Move, State, moved


class Item(NamedTuple):
    seq: int
    id: str
    title: str
    text: str
    state: State
    file: str | None
    attempts: int
    redos: int  # rounds since its last attempt that were verified, and could not land
    last_failure: str | None
    run_id: str | None  # the round that is at work on it, or whose work is kept for it
    slot: int | None  # that round's worktree, until what it holds has been accounted for
    landing: str | None  # JSON, from just before its commit lands until that is recorded


class Listed(Struct, rename="camel"):
    id: str
    title: str
    state: State
    attempts: int
    last_failure: str | None
    commit: str | None
    priority: int
    waits_for: list[str]  # the items before it that are not done


_COLUMNS = ", ".join(Item._fields)
_UNFINISHED = "FROM waits JOIN items AS other ON other.seq = waits.after WHERE other.state NOT IN ('done', 'dropped')"


class Items:
    def __init__(self, database: Database) -> None:
        self.database = database

    def where(self, condition: str, *values: object) -> list[Item]:
        sql = f"SELECT {_COLUMNS} FROM items WHERE project = ? AND {condition}"
        return [Item(*row) for row in self.database.query(sql, self.database.project, *values)]

    def get(self, item_id: str) -> Item:
        for item in self.where("id = ? AND state != 'dropped'", item_id):
            return item
        from difflib import get_close_matches

        near = get_close_matches(item_id, [each.id for each in self.listed()], 1)
        hint = f'Did you mean "{near[0]}"?' if near else "List them with: nightrail items"
        raise NotFound(f'there is no item "{item_id}" in {self.database.root}. {hint}')

    def listed(self) -> list[Listed]:
        database, waits = self.database, defaultdict(list)
        for seq, other in database.query(
            f"SELECT waits.item, other.id {_UNFINISHED} AND other.project = ?", database.project
        ):
            waits[seq].append(other)
        rows = database.query(
            "SELECT seq, id, title, state, attempts, last_failure, commit_id, priority FROM items "
            "WHERE project = ? AND state != 'dropped' ORDER BY priority, seq",
            database.project,
        )
        return [Listed(*row[1:], waits_for=waits.get(row[0], [])) for row in rows]  # type: ignore[misc]

    def counts(self) -> dict[State, int]:
        sql = "SELECT state, count(*) FROM items WHERE project = ? AND state != 'dropped' GROUP BY state"
        return dict(self.database.query(sql, self.database.project))

    def next_up(self, most: int = 1, without: Collection[int] = (), *, fresh_only: bool = False) -> list[Item]:
        """The ready items that wait for no other: lowest priority number first, then oldest."""
        return self.where(
            f"state = 'ready' AND seq NOT IN ({','.join(map(str, without))}) AND (redos = 0 OR NOT ?) "
            f"AND NOT EXISTS (SELECT 1 {_UNFINISHED} AND waits.item = items.seq) ORDER BY priority, seq LIMIT ?",
            fresh_only,
            most,
        )

    def move(self, item: Item, move: Move, **changes: object) -> Item:
        """Every change of state passes through here, and so through the table of transitions."""
        with self.database.transaction():
            now = self.where("seq = ?", item.seq)[0]
            return self.update(now, state=moved(now.id, now.state, move), **changes)

    def update(self, item: Item, **changes: object) -> Item:
        assignments = ", ".join(f"{column} = ?" for column in changes)
        self.database.query(f"UPDATE items SET {assignments} WHERE seq = ?", *changes.values(), item.seq)
        return self.where("seq = ?", item.seq)[0]

    def next_round(self) -> int:
        with self.database.transaction():
            self.database.query("UPDATE projects SET rounds = rounds + 1 WHERE id = ?", self.database.project)
            number: int = self.database.query("SELECT rounds FROM projects WHERE id = ?", self.database.project)[0][0]
        return number
