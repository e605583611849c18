"""A walk's real failures, each addressed to the writers that it concerns."""

from collections.abc import Iterable

from nightrail.core.board import Board, Facts
from nightrail.core.digest import clip
from nightrail.core.events import Failure, NodeEnded
from nightrail.core.graph import Graph, Step
from nightrail.engine.checks import CANNOT_START
from nightrail.journal.state import RunState

MOST_REVIEW_CHARS = 6000
EMPTY, UNVERIFIED = "empty diff", "too few verdicts"  # failures that are no node's


def failures_of(board: Board, state: RunState, facts: Facts) -> list[Failure]:
    graph = board.graph
    failures = [
        _failure(step, state.results[step.id], _concerned(graph, state, step))
        for step in board.steps
        if facts.failed(step.id)
    ]
    if facts.empty:
        failures.append(
            Failure(EMPTY, "no file was changed, so there is nothing to commit", "", tuple(sorted(graph.writers)))
        )
    if not failures and not facts.rail_red and not state.walk.planning_round:
        text = "too little verified the work: no changed path matches the `when` of " + ", ".join(sorted(facts.excused))
        failures.append(Failure(UNVERIFIED, text, "", tuple(sorted(graph.writers))))
    concerned = {name for failure in failures for name in failure.concerns}
    for step in board.writers:
        result = state.results.get(step.id)
        if step.id in concerned and step.id in facts.verdicts and result and result.note:
            failures.append(Failure(f"{step.id} (note)", result.note, "", (step.id,)))
    return failures


def _failure(step: Step, result: NodeEnded, concerns: Iterable[str]) -> Failure:
    assert result.verdict
    evidence = result.verdict.evidence
    if step.kind == "check":
        text = f"{evidence}\n{result.reply}"
    elif step.kind == "review" and result.verdict.status == "fail":
        text = f"{evidence}\n{clip(result.reply, MOST_REVIEW_CHARS)}"
    else:
        text = evidence
    cannot_start = result.exit_code in CANNOT_START
    return Failure(step.id, text.strip(), result.signature, tuple(sorted(concerns)), cannot_start)


def _concerned(graph: Graph, state: RunState, step: Step) -> set[str]:
    verdict = state.results[step.id].verdict
    if step.kind in ("writer", "planner") or (step.kind == "review" and verdict and verdict.fault):
        return {step.id}  # its own error is no fault of the work
    ancestors = graph.ancestors[step.id]
    planners = {each.id for each in graph.where(ancestors, lambda each: each.kind == "planner")}
    if step.planning:
        return planners
    builders = graph.writers - graph.planning_phase or graph.writers
    authors = ancestors & builders
    if step.kind == "approval":
        if authors and not (planners and authors <= graph.planning_phase):
            return authors
        return planners or (ancestors & graph.writers)
    later = {edit.author for edit in state.walk.edits} & graph.writers - ancestors
    if step.id in state.walk.passed and later:
        return later  # it passed until their work came in
    blamed_before = {name for failure in state.feedback if failure.source == step.id for name in failure.concerns}
    return (authors or builders) | (graph.descendants[step.id] & builders) | (blamed_before & builders)
