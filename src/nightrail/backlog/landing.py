"""The landing queue. Candidates stack up, each is checked on top of those below it, and they land in order."""

import threading
from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from nightrail.backlog.branch import Branch
from nightrail.backlog.bridge import Bridge
from nightrail.core.events import CheckResult
from nightrail.engine.context import Stop


class Checked(NamedTuple):
    """What the rails and checks made of a merged tree."""

    tree: str  # a formatter may have changed it
    checks: tuple[CheckResult, ...]
    failure: str = ""


class Landed(NamedTuple):
    outcome: Literal["landed", "conflict", "red", "checked_out", "refused", "stopped"]
    detail: str = ""  # the commit, the failure, or the folder of the checkout


class Candidate(NamedTuple):
    name: str
    base: str
    tree: str
    checks: tuple[CheckResult, ...] | None  # as they passed on a clean checkout of `tree`, if they did
    check: Callable[[str, str, Stop], Checked]  # given the tree below, and the merged one
    commit: Callable[[str, Checked], str | None]  # given the parent; None if it may no longer land


class _Entry(Struct, eq=False):
    below: str
    tree: str
    stop: Stop  # called once it stands on something that will not land


class Landing:
    def __init__(self, bridge: Bridge, branch: Branch, stop: Stop) -> None:
        self.bridge, self.branch, self.stop = bridge, branch, stop
        self._stack: list[_Entry] = []
        self._changed = threading.Condition()

    def land(self, candidate: Candidate) -> Landed:
        """Called from the round's own thread, whose worktree does the checking."""
        while True:
            entry = self._push(candidate)
            if entry is None:
                return Landed("conflict")
            landed = None
            try:
                if entry.tree == candidate.tree and candidate.checks is not None:
                    checked = Checked(entry.tree, candidate.checks)
                else:
                    checked = candidate.check(entry.below, entry.tree, entry.stop)
                with self._changed:
                    if checked.tree != entry.tree and not checked.failure:
                        self._topple(entry, above_only=True)
                        entry.tree = checked.tree
                    # Only at the bottom is a failure surely its own, and not that of one below.
                    while entry in self._stack[1:]:
                        self._changed.wait()
                if self.stop.reason and (checked.failure or entry not in self._stack):
                    return Landed("stopped")
                if entry in self._stack and (landed := self._settle(candidate, entry, checked)):
                    return landed
            finally:
                with self._changed:
                    if landed and landed.outcome == "landed":
                        self._stack.remove(entry)
                        self._changed.notify_all()
                    else:
                        self._topple(entry)

    def _push(self, candidate: Candidate) -> _Entry | None:
        with self._changed:
            while True:
                tip = self.branch.tip()
                below = self._stack[-1].tree if self._stack else self.bridge.tree_of(tip)
                merged = self.bridge.store.merge(candidate.base, below, candidate.tree)
                merged = merged and self.bridge.as_checked_out(tip, merged)
                if merged and merged != below:
                    self._stack.append(_Entry(below, merged, Stop(self.stop)))
                    return self._stack[-1]
                if not self._stack:
                    return None
                self._changed.wait()  # what it conflicts with may yet fail

    def _settle(self, candidate: Candidate, entry: _Entry, checked: Checked) -> Landed | None:
        """None if the user has moved the branch, so that it must be merged anew."""
        tip = self.branch.tip()
        if self.bridge.tree_of(tip) != entry.below:
            return None
        if checked.failure:
            return Landed("red", checked.failure)
        if folder := self.branch.checked_out_in():
            return Landed("checked_out", folder)
        commit = candidate.commit(tip, checked)
        if commit is None:
            return Landed("refused")
        return Landed("landed", commit) if self.branch.move(tip, commit, candidate.name) else None

    def _topple(self, entry: _Entry, *, above_only: bool = False) -> None:
        if entry in self._stack:
            start = self._stack.index(entry) + above_only
            for fallen in self._stack[start:]:
                fallen.stop("what it stood on will not land")
            del self._stack[start:]
            self._changed.notify_all()
