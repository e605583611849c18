"""Questions and parked approvals, which outlive the round that asked them."""

from msgspec import Struct

from nightrail.backlog.database import Database
from nightrail.backlog.items import Item


class Asked(Struct, frozen=True):
    item: str
    node: str
    text: str
    tree: str | None  # set for an approval: the tree that it is about
    approved: int | None
    answer: str | None
    actor: str | None  # None until it is answered


class Questions:
    def __init__(self, database: Database) -> None:
        self.database = database

    def ask(self, item: Item, node: str, text: str, tree: str | None) -> None:
        self.withdraw(item)
        self.database.query(
            "INSERT INTO questions (item, node, text, tree) VALUES (?, ?, ?, ?)", item.seq, node, text, tree
        )

    def withdraw(self, item: Item) -> None:
        self.database.query("DELETE FROM questions WHERE item = ? AND actor IS NULL", item.seq)

    def forget_approvals(self, item: Item) -> None:
        self.database.query("DELETE FROM questions WHERE item = ? AND tree IS NOT NULL", item.seq)

    def settle(self, item: Item, actor: str, answer: str | None, approved: bool | None) -> None:
        sql = "UPDATE questions SET actor = ?, answer = ?, approved = ? WHERE item = ? AND actor IS NULL"
        self.database.query(sql, actor, answer, approved, item.seq)

    def of(self, item: Item) -> list[Asked]:
        return self._where("q.item = ?", item.seq)

    def waiting(self) -> list[Asked]:
        return self._where("i.project = ? AND i.state = 'blocked' AND actor IS NULL", self.database.project)

    def _where(self, condition: str, value: object) -> list[Asked]:
        rows = self.database.query(
            "SELECT i.id, node, q.text, tree, approved, answer, actor "
            f"FROM questions AS q JOIN items AS i ON i.seq = q.item WHERE {condition} ORDER BY q.id",
            value,
        )
        return [Asked(*row) for row in rows]
