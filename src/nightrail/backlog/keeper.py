"""The keeper: plain code that decides what becomes of an item after each round."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import msgspec

from nightrail.backlog.branch import Branch
from nightrail.backlog.database import Database
from nightrail.backlog.door import Door
from nightrail.backlog.items import Item, Items
from nightrail.backlog.questions import Questions
from nightrail.core.events import AnyEvent, ExemptionRequested, ItemBlocked, QuestionAsked, RunEnded
from nightrail.core.router import Ending
from nightrail.workspace.git import find_repository

MOST_REDOS = 3
ALIKE_ITEMS = 3  # so many items that fail alike in a row point at the project, not at the items
DISCARDED = {"run_id": None, "slot": None, "landing": None}


class Intent(msgspec.Struct):
    """Written before a branch moves, so that a crash just after it does not land the item twice."""

    ref: str
    commit: str
    round: int
    grants: list[int]


class Conclusion(NamedTuple):
    outcome: Literal["committed", "discarded", "blocked"]
    reason: str = ""
    commit: str | None = None
    kept: bool = False
    events: tuple[AnyEvent, ...] = ()
    ended: RunEnded | None = None  # of a round that was not verified
    waits_for: Literal["the branch", "another night"] | None = None  # before the item's next round
    closing: Ending | None = None  # why no further round should start


class Keeper:
    def __init__(self, database: Database, door: Door, max_attempts: int = 1) -> None:
        self.database, self.door, self.max_attempts = database, door, max_attempts
        self.items, self.questions = Items(database), Questions(database)
        self._alike: tuple[str, set[str]] = ("", set())

    def release_orphans(self) -> None:
        """Settle the items of a runner that died. Call this only while holding the night's lock."""
        for item in self.items.where("state = 'running'"):
            intent = msgspec.json.decode(item.landing, type=Intent) if item.landing else None
            repository = intent and find_repository(self.database.root)
            if intent and repository and Branch(repository, intent.ref).has_held(intent.commit):
                self.landed(item, intent)
            else:
                self.items.move(item, "requeue", landing=None)

    def intend(self, item: Item, intent: Intent) -> None:
        self.items.update(item, landing=msgspec.json.encode(intent).decode())

    def landed(self, item: Item, intent: Intent) -> Conclusion:
        with self.database.transaction():
            self.items.move(item, "land", commit_id=intent.commit, **DISCARDED)
            self.door.spend(intent.grants, intent.round)
            self.door.withdraw_requests(item)
        self._alike = ("", set())
        return Conclusion("committed", commit=intent.commit)

    def failed(self, item: Item, failure: str, likeness: str) -> Conclusion:
        attempts = item.attempts + 1
        with self.database.transaction():
            move: Literal["give_up", "requeue"] = "give_up" if attempts >= self.max_attempts else "requeue"
            self.items.move(item, move, attempts=attempts, redos=0, last_failure=failure, **DISCARDED)
            self.questions.forget_approvals(item)
            self._compare(item, likeness)
        return Conclusion("discarded", failure)

    def _compare(self, item: Item, likeness: str) -> None:
        self._alike = likeness, {item.id} | (self._alike[1] if self._alike[0] == likeness else set())

    @property
    def failing_alike(self) -> list[str]:
        return sorted(self._alike[1]) if len(self._alike[1]) >= ALIKE_ITEMS else []

    def redo(self, item: Item, failure: str) -> Conclusion:
        """Verified work that could not land is no fault of its own, up to a point."""
        if item.redos >= MOST_REDOS:
            return self.failed(item, failure, failure)
        with self.database.transaction():
            self.items.move(item, "requeue", redos=item.redos + 1, last_failure=failure, **DISCARDED)
            self.questions.forget_approvals(item)
        return Conclusion("discarded", failure)

    def keep(self, item: Item, reason: str, likeness: str | None = None) -> Conclusion:
        with self.database.transaction():
            self.items.move(item, "requeue", slot=None, landing=None)
            if likeness:
                self._compare(item, likeness)
        return Conclusion("discarded", reason, kept=True)

    def blocked(self, item: Item, paths: Collection[str], reason: str, had: Collection[str]) -> Conclusion:
        """`had` is what the round was granted."""
        wanted = [path for path in paths if path] if self.door.mode == "ask" else []
        with self.database.transaction():
            if wanted and set(wanted) <= set(self.door.open_paths(item)).difference(had):  # granted as the round ran
                self.items.move(item, "requeue", **DISCARDED)
                return Conclusion("discarded", reason)
            self.items.move(item, "block", last_failure=f"blocked: {reason}", **DISCARDED)
            for path in wanted:
                self.door.record(item, path, "requested", "runner", reason=reason)
        requests = (ExemptionRequested(item=item.id, path=path, reason=reason) for path in wanted)
        return Conclusion("blocked", reason, events=(*requests, ItemBlocked(item=item.id, reason=reason)))

    def asked(self, item: Item, question: QuestionAsked, reason: str) -> Conclusion:
        """An approval is about the round's work, so that is kept."""
        kept = question.tree is not None
        with self.database.transaction():
            self.items.move(item, "block", **({"slot": None} if kept else DISCARDED))
            self.questions.ask(item, question.node, question.question, question.tree)
        events = msgspec.structs.replace(question, item=item.id), ItemBlocked(item=item.id, reason=reason)
        return Conclusion("blocked", reason, kept=kept, events=events)
