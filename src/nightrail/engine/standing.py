"""Which tree a step works on, and whether its result still holds once the tree has moved on."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from nightrail.core.events import NodeEnded
from nightrail.core.globs import Globs
from nightrail.core.graph import Graph, Step
from nightrail.core.loop import as_list
from nightrail.journal.state import NOT_A_WRITER, RunState
from nightrail.workspace.readable import readable_diff
from nightrail.workspace.store import Store

MOST_DIFF_BYTES = 60_000


class Standing:
    def __init__(self, graph: Graph, state: RunState, store: Store) -> None:
        self.graph, self.state, self.store = graph, state, store
        self._when = {
            step.id: Globs(as_list(step.node.when)) for step in graph if step.kind == "check" and step.node.when
        }
        self._planners = {step.id for step in graph if step.kind == "planner"}
        self._planning = graph.planning_phase

    def excused(self) -> set[str]:
        paths = self.store.paths(self.state.base, self.state.tree) if self._when else ()
        return {name for name, when in self._when.items() if not any(map(when.matches, paths))}

    def written(self) -> bool:
        """Whether a writer's change is in the tree. What a formatter does to the base is nobody's work."""
        state = self.state
        theirs = (paths for author, paths in state.touched.items() if author != NOT_A_WRITER)
        return not set().union(*theirs).isdisjoint(self.store.paths(state.base, state.tree))

    def outputs(self, step: Step) -> Mapping[str, NodeEnded]:
        state = self.state
        current = (name for name in step.inputs if name in state.walk.ended or self.graph[name].planning)
        return {name: state.results[name] for name in current if name in state.results}

    def own_tree(self, step: Step) -> str:
        """The tree with the work of the step's ancestors alone, so that it does not depend on who finished first."""
        state = self.state
        edits = [edit for edit in state.walk.edits if edit.author in self.graph.ancestors[step.id]]
        if len(edits) == len(state.walk.edits) or any(edit.author == NOT_A_WRITER for edit in state.walk.edits):
            return state.tree
        tree: str | None = state.walk.tree
        for edit in edits:
            tree = tree and self.store.merge(edit.before, tree, edit.after)
        return tree or state.tree

    def holds(self, step: Step, result: NodeEnded) -> bool:
        """Whether a verifier's result is about the tree as it is now."""
        same_tree = result.tree == self.state.tree
        if step.kind == "check":
            # Only the run's own folder is known to run its own code, and later checks may need what this one left.
            return same_tree and result.in_place and result.seq > self.state.swept
        if step.kind == "review":
            return not self._superseded(step, result) and self.covers(step, result.tree)
        if step.kind == "approval" and not same_tree and result.verdict and result.verdict.status == "pass":
            # Leave to begin is not asked for again when the work has begun. Approval of work is, if that work changes.
            authors = self.graph.ancestors[step.id] & self.graph.writers
            leads = self.graph.descendants[step.id] & self.graph.writers
            return bool(leads) and not any(self.state.touched.get(author) for author in authors)
        return True

    def reusable(self, step: Step) -> NodeEnded | None:
        """An earlier walk's result, if nothing has faulted it and nothing that it rests on has changed."""
        result = self.state.results.get(step.id)
        if result is None or step.kind == "check" or step.id in self.state.faulted or self._superseded(step, result):
            return None
        if result.verdict and result.verdict.status != "pass":
            return None
        if step.kind == "approval":
            return result if result.tree == self.state.tree else None
        return result if self.holds(step, result) else None

    def _superseded(self, step: Step, result: NodeEnded) -> bool:
        sources = self.graph.ancestors[step.id] | (set() if step.id in self._planning else self._planners)
        return any(self.state.news.get(source, 0) > result.seq for source in sources)

    def covers(self, step: Step, seen: str) -> bool:
        """Whether a review of the tree `seen` covers the present one."""
        return seen == self.state.tree or self._foreign(step).issuperset(self.store.paths(seen, self.state.tree))

    def _foreign(self, step: Step) -> set[str]:
        """Paths that only writers on other branches have touched. They are no part of what this step reviews."""
        if self.graph.writers.isdisjoint(self.graph.ancestors[step.id]):
            return set()
        theirs: set[str] = set()
        ours: set[str] = set()
        # A planner chooses its writers' edges, so it must not put them beyond a review of the user's.
        plan = self.state.adopted.graph if self.state.adopted else {}
        planned = {each.id for each in self.graph if (each.panel or each.id) in plan}
        apart = self.graph.steps.keys() - (set() if step.id in planned else planned)
        for author, paths in self.state.touched.items():
            (theirs if author in apart and not self.graph.related(step.id, author) else ours).update(paths)
        return theirs - ours

    def diff(self, step: Step, tree: str, logs: Path) -> str:
        """The work that a review or an approval is shown. One too long for a prompt is also written under `logs`."""
        base = self.state.base
        if step.kind == "review":
            tree = self.store.overlay(tree, base, self._foreign(step))
        if tree == base:
            return ""
        pieces = readable_diff(self.store, base, tree)
        head = next(pieces, b"")
        if len(head) <= MOST_DIFF_BYTES:
            return b"".join([head, *pieces]).decode(errors="replace")
        summary = b"".join(self.store.diff(base, tree, "--stat=120", "--stat-count=200"))
        whole = logs / f"{hashlib.sha256(head + summary).hexdigest()[:16]}.diff"
        with whole.open("wb") as file:
            file.writelines([head])
            file.writelines(pieces)
        shown = (summary + b"\n" + head[:MOST_DIFF_BYTES]).decode(errors="replace")
        return f"{shown}\n[The diff is cut short here. The whole of it is in {whole}]"
