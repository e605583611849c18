"""What only a person may decide."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightrail.backlog.database import Database
from nightrail.backlog.door import Door, stamp
from nightrail.backlog.items import Item, Items
from nightrail.backlog.questions import Questions
from nightrail.core.errors import NightrailError
from nightrail.core.path_policy import PathPolicy, from_the_root
from nightrail.workspace import launch
from nightrail.workspace.launch import BOOTSTRAP_MARK

LAST_MOMENT = 253_402_000_000  # the end of the year 9999


class Malformed(NightrailError):
    """A grant born expired, or for no file, would read as a success and open nothing."""


class Shown(NamedTuple):
    """What a person saw of the question that they answer. None stands for anything."""

    node: str | None = None
    tree: str | None = None
    question: str | None = None


def local_actor() -> str:
    """Who is at this command line."""
    if _inside_a_node():
        return f"node:{os.environ.get('NIGHTRAIL_NODE') or 'unknown'}"
    import getpass

    try:
        return f"human:{getpass.getuser()}"
    except (KeyError, OSError):
        return f"human:{os.getuid()}"


def _inside_a_node() -> bool:
    """The variable is easy to unset, but a node's processes cannot leave the reaper above them."""
    if "NIGHTRAIL_NODE" in os.environ:
        return True
    if not launch.CAN_ADOPT_ORPHANS:  # nor is there a /proc
        return _below_a_reaper()
    process = os.getppid()
    with suppress(OSError):
        while process:
            if BOOTSTRAP_MARK.encode() in Path(f"/proc/{process}/cmdline").read_bytes():
                return True
            process = int(Path(f"/proc/{process}/stat").read_text(errors="replace").rpartition(")")[2].split()[1])
    return False


def _below_a_reaper() -> bool:
    import psutil

    for parent in psutil.Process().parents():
        with suppress(psutil.Error):  # another user's, such as `login`
            if any(BOOTSTRAP_MARK in word for word in parent.cmdline()):
                return True
    return False


def require_human(actor: str, verb: str) -> None:
    if not actor.startswith("human:"):
        raise NightrailError(f"refused: only a person may {verb}, and this was called from inside a node")


class Decisions:
    def __init__(self, database: Database, actor: str) -> None:
        self.database, self.actor = database, actor
        self.items, self.questions, self.door = Items(database), Questions(database), Door(database, "ask")

    def grant(self, item_id: str, path: str, expires: float, policy: PathPolicy, mode: str) -> Item:
        item = self.items.get(item_id)
        if not self.actor.startswith("human:"):
            self.door.record(item, path, "refused", self.actor)
        require_human(self.actor, "grant")
        if mode != "ask":
            raise NightrailError("no grant is honoured here, because the config has `rails.exemptions: never`")
        if policy.is_config(path := self._path(path)):
            raise NightrailError(
                f'"{path}" cannot be granted: name one file, other than the config, which holds the rails'
            )
        if not time.time() < expires < LAST_MOMENT:
            raise Malformed("a grant must expire at a time in the future")
        with self.database.transaction():
            item = self._unfinished(item_id)
            self.door.record(item, path, "granted", self.actor, stamp(expires))
            return self._go_on(item)

    def deny(self, item_id: str, path: str, reason: str) -> Item:
        require_human(self.actor, "deny")
        with self.database.transaction():
            item = self._unfinished(item_id)
            self.door.record(item, self._path(path), "denied", self.actor, reason=reason)
            return self._go_on(item)

    def answer(self, item_id: str, text: str | None, approved: bool | None = None, shown: Shown | None = None) -> Item:
        """Answer the item's question, or with `approved`, its parked approval."""
        require_human(self.actor, "answer" if approved is None else "approve or reject")
        with self.database.transaction():
            item = self.items.get(item_id)
            waiting = next((asked for asked in self.questions.of(item) if asked.actor is None), None)
            if waiting is None or item.state != "blocked":
                raise NightrailError(
                    f'"{item.id}" is {item.state}, and has asked nothing. See what waits: nightrail report'
                )
            if (waiting.tree is None) != (approved is None):
                cure = f"nightrail approve {item.id}" if waiting.tree else f"nightrail answer {item.id} '...'"
                raise NightrailError(f'"{item.id}" waits for {"an approval" if waiting.tree else "an answer"}: {cure}')
            if shown and any(
                seen not in (None, now)
                for seen, now in zip(shown, (waiting.node, waiting.tree, waiting.text), strict=True)
            ):
                raise NightrailError(f'what "{item.id}" asks has changed since it was shown. Look at it again.')
            if approved is None and not (text or "").strip():
                raise NightrailError("the answer is empty")
            self.questions.settle(item, self.actor, text, approved)
            return self._go_on(item)

    def retry(self, item_id: str) -> Item:
        require_human(self.actor, "retry an item")
        with self.database.transaction():
            item = self.items.move(self.items.get(item_id), "retry", attempts=0, redos=0)
            self.questions.withdraw(item)
            self.door.withdraw_requests(item)
            return item

    def drop(self, item_id: str) -> Item:
        require_human(self.actor, "drop an item")
        item = self.items.get(item_id)
        # The next night still has to take the work and spend of a killed round from its slot.
        return self.items.move(item, "drop", run_id=None if item.slot is None else item.run_id)

    def _path(self, given: str) -> str:
        if path := from_the_root(given, [self.database.root.as_posix()]):
            return path
        raise Malformed(f'"{given}" is no path of the project: name one file, from the project\'s root')

    def _unfinished(self, item_id: str) -> Item:
        item = self.items.get(item_id)
        if item.state == "done":
            raise NightrailError(f'"{item.id}" is done, so there is nothing to decide')
        return item

    def _go_on(self, item: Item) -> Item:
        """A blocked item is ready once no question of its own is open."""
        if item.state != "blocked" or any(asked.actor is None for asked in self.questions.of(item)):
            return item
        return self.items.move(item, "unblock")
