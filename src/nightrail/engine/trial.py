"""The rails and one pass of the checks, with no agent call: for `doctor`, before a night, and at a landing."""

from pathlib import Path

from msgspec import structs

from nightrail.core.events import Failure, Origin, RunStarted
from nightrail.core.graph import Graph, Step
from nightrail.core.loop import Loop, VerdictRule
from nightrail.engine.context import Hooks
from nightrail.engine.feedback import UNVERIFIED
from nightrail.engine.loop import drive
from nightrail.engine.session import exclusive, header, in_place, store_of
from nightrail.journal.state import RunState
from nightrail.workspace.sandbox import use_sandbox


def trial_of(root: Path, loop: Loop, origin: Origin, checks: list[Step], **changes: object) -> RunStarted:
    """The start of a run that has only these checks of the loop, in their order, with `changes` to their keys."""
    graph, names = Graph.of(loop), {step.id for step in checks}
    nodes = {
        step.id: structs.replace(step.node, after=sorted(graph.ancestors[step.id] & names), of=None, **changes)
        for step in checks
    }
    rails = structs.replace(loop.rails, max_iterations=1)
    only = structs.replace(loop, graph=nodes, checks=[], rails=rails, verdict=VerdictRule())
    return structs.replace(header(root, only, origin), kind="trial")


def failures_in(trial: RunState) -> list[Failure]:
    """That no check applied is no failure here."""
    return [failure for failure in trial.ended.failures if failure.source != UNVERIFIED] if trial.ended else []


def try_in_place(loop: Loop, root: Path, origin: Origin) -> RunState:
    """Run every check that needs no approval, and leave the user's folder as it was."""
    store, sandboxed = store_of(root), use_sandbox(loop.sandbox.mode)
    with exclusive(store), in_place(store, loop, sandboxed) as session:
        session.folder.begin(store.tracked_though_ignored)
        started = trial_of(root, loop, origin, Graph.of(loop).free_checks, when=[], always=True)
        # It has a record, since what it puts back may be an edit that the user made meanwhile.
        sites = session.begin(structs.replace(started, kind="doctor", run_id=f"{started.run_id}-doctor"), Hooks())
        state = drive(sites)
        if state.ended_cleanly:
            sites.checkout.put_back(None, "changed by a check")
        return state
