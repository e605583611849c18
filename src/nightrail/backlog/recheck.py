"""Applying the rails and the required checks to a merged tree."""

from msgspec import structs

from nightrail.backlog.failures import describe
from nightrail.backlog.landing import Checked
from nightrail.backlog.rounds import RoundRequest, prepare, result_of
from nightrail.core.events import Assignment
from nightrail.core.graph import Graph
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import Session
from nightrail.engine.trial import failures_in, trial_of
from nightrail.engine.workshop import Workshop
from nightrail.workspace.pool import Worktree

JUDGED = ("verified", "iterations", "unmendable")  # how a trial ends when every check has had its turn


def recheck(
    request: RoundRequest, workshop: Workshop, slot: Worktree, below: str, merged: str, hooks: Hooks
) -> Checked:
    required = [step for step in Graph.of(request.loop) if step.kind == "check" and step.vetoes]
    started = trial_of(workshop.store.root, request.loop, request.origin, required)
    assignment = Assignment(item=request.assignment.item, granted=request.assignment.granted)
    prepare(workshop, slot, below, merged, request.head, lambda: hooks.stop.reason is not None)
    with Session(workshop, slot) as session:
        state = drive(session.begin(structs.replace(started, base=below, assignment=assignment), hooks))
    assert state.ended
    green = state.ended.cause in JUDGED and not failures_in(state)
    return Checked(state.tree, state.checks, "" if green else describe(result_of(state)))
