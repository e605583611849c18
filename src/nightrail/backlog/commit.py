"""`run --commit`: landing a verified run's changes, and none of the user's own, on the present branch."""

from pathlib import Path

from msgspec import structs

from nightrail.backlog.branch import Branch
from nightrail.backlog.bridge import Bridge
from nightrail.backlog.landing import Candidate, Checked, Landing
from nightrail.backlog.recheck import recheck
from nightrail.backlog.rounds import RoundRequest, evidence_of
from nightrail.core.commit_message import commit_message
from nightrail.core.errors import NightrailError
from nightrail.core.events import Assignment, NodeEnded, RunStarted, TreeChanged
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop
from nightrail.core.plan import spliced
from nightrail.engine.context import Hooks, Stop
from nightrail.engine.session import exclusive, store_of
from nightrail.engine.trial import trial_of
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import make_private
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.workspace.git import GitError
from nightrail.workspace.pool import Worktree


class OwnBranch(Branch):
    """The branch of the user's checkout. The files are there already, so the index follows it."""

    def checked_out_in(self) -> None:
        return None

    def move(self, old: str, new: str, note: str) -> bool:
        try:
            self.git.run("read-tree", "-m", "-i", old, new)
        except GitError:
            raise NightrailError("you have staged changes to files that the run changed too") from None
        if moved := super().move(old, new, note):
            self.git.run("update-index", "-q", "--refresh", ok=(0, 1))
        else:
            self.git.run("read-tree", "-m", "-i", new, old)
        return moved


class Committer:
    """Made before the run, so that whatever would stop the commit is found before any spend."""

    def __init__(self, root: Path) -> None:
        self.store = store_of(root)
        self._area = self.store.folder.parent / "commit"
        with exclusive(self.store):
            make_private(self.store.folder)
            self.bridge = Bridge(self.store, self._area / "stage")
            assert self.store.repository
            self.branch: Branch = OwnBranch(self.store.repository, "HEAD")
            self.bridge.try_signing(self.branch.tip())

    def perhaps_the_users(self, state: RunState, journal: Path, hooks: Hooks) -> list[str]:
        """The files with a change that no writer made, and that no check makes again from what is published."""
        store, base, before, doubted = self.store, "", "", set[str]()
        with exclusive(store):
            store.open()
            for event in Reader(journal).events():
                if isinstance(event, TreeChanged) and event.by == "check" and event.node:
                    again = self._left_by(event.node, state, base, before, hooks)
                    doubted.update(set(event.paths).intersection(store.paths(again, event.tree)))
                elif isinstance(event, TreeChanged) and event.by != "user" and not event.node:
                    doubted.update(event.paths)
                if isinstance(event, RunStarted | TreeChanged):
                    base, before = event.base or event.tree, event.tree
                elif isinstance(event, NodeEnded):
                    before = event.merged or before
        return sorted(doubted)  # even if they are as they were: an agent may have moved what was in them

    def _left_by(self, check: str, state: RunState, base: str, tree: str, hooks: Hooks) -> str:
        """What a check and those before it make of the run's changes, without the user's uncommitted ones."""
        store, origin, graph, tip = self.store, state.started.origin, Graph.of(state.loop), self.branch.tip()
        committed = self.bridge.tree_of(tip)
        clean = store.merge(base, committed, tree) or committed
        steps = [step for step in graph if step.kind == "check" and step.id in (check, *graph.ancestors[check])]
        checks = trial_of(store.root, state.loop, origin, steps, required=True).loop
        request = RoundRequest("", checks, origin, Assignment(), tip, clean)
        workshop = Workshop(store, state.loop, state.sandboxed, from_commits=True)
        slot = Worktree(store, self._area / "check")
        again = recheck(request, workshop, slot, committed, clean, Hooks(stop=hooks.stop)).tree
        return store.merge(clean, tree, again) or tree

    def commit(self, loop: Loop, state: RunState, hooks: Hooks) -> str:
        store, evidence = self.store, evidence_of(state)
        with exclusive(store):
            store.open()
            workshop = Workshop(store, loop, state.sandboxed, from_commits=True)
            request = RoundRequest(
                "", spliced(loop, state.adopted), state.started.origin, Assignment(), self.branch.tip(), state.tree
            )

            def check(below: str, merged: str, stop: Stop) -> Checked:
                checked = recheck(
                    request, workshop, Worktree(store, self._area / "check"), below, merged, Hooks(stop=stop)
                )
                if checked.failure:
                    return checked
                if checked.tree != merged:
                    return checked._replace(failure="a check changed its files")
                if checked.checks and not evidence.proof and all(each.status == "excused" for each in checked.checks):
                    return checked._replace(failure="no check applies to them, and no review passed them")
                return checked

            def commit(parent: str, checked: Checked) -> str:
                message = commit_message(loop.goal or "", structs.replace(evidence, checks=checked.checks), {}, None)
                return self.bridge.commit(parent, checked.tree, message)

            # No tree is the one verified: that had the user's uncommitted and ignored files around it.
            candidate = Candidate("run", state.base, state.tree, None, check, commit)
            outcome, detail = Landing(self.bridge, self.branch, hooks.stop).land(candidate)
        if outcome == "conflict":
            raise NightrailError("its changes cannot be told apart from your own uncommitted ones")
        if outcome != "landed":
            raise NightrailError(
                f"its changes do not pass from a clean checkout. See: nightrail doctor\n{detail}"
                if detail
                else "it was stopped"
            )
        return detail
