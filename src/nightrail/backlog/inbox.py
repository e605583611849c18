"""What waits for a person."""

from typing import Literal

from msgspec import Struct

from nightrail.backlog.database import Database
from nightrail.backlog.door import Door
from nightrail.backlog.items import Items
from nightrail.backlog.questions import Questions


class Waiting(Struct, frozen=True, rename="camel"):
    kind: Literal["exemption", "question", "approval", "failed", "blocked"]
    item: str
    title: str
    text: str  # the reason, the question, or why it last failed
    path: str | None = None  # of an exemption
    tree: str | None = None  # of an approval: the work that it is about
    run_id: str | None = None  # likewise: the round that holds that work
    node: str | None = None  # that asks


def waiting(database: Database) -> list[Waiting]:
    stuck = {item.id: item for item in Items(database).where("state IN ('blocked', 'failed') ORDER BY priority, seq")}
    found = [
        Waiting("exemption", each.item, stuck[each.item].title, each.reason, each.path)
        for each in Door(database, "ask").listed()
        if each.decision == "requested" and each.item in stuck
    ]
    for asked in Questions(database).waiting():
        if item := stuck.get(asked.item):
            found.append(
                Waiting(
                    "approval" if asked.tree else "question",
                    item.id,
                    item.title,
                    asked.text,
                    None,
                    asked.tree,
                    item.run_id,
                    asked.node,
                )
            )
    asking = {each.item for each in found}
    return found + [
        Waiting(
            "failed" if item.state == "failed" else "blocked",
            item.id,
            item.title,
            (item.last_failure or "").partition("\n")[0],
        )
        for item in stuck.values()
        if item.id not in asking
    ]
