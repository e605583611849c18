"""The planning phase of a run: its rounds, and the adoption of a generated graph."""

from collections.abc import Sequence

from nightrail.core.board import Board
from nightrail.core.errors import ConfigError
from nightrail.core.events import Failure, GraphAdopted, PassEnded
from nightrail.core.router import Ending, rejection
from nightrail.engine.course import Course
from nightrail.engine.feedback import failures_of


def plan(course: Course) -> None:
    """One round of planning. If the critics still object after the last, the run goes on with that plan."""
    run, state = course.run, course.state
    facts = course.walk(course.planning)
    if state.started.kind == "scan":
        run.halt(Ending("scanned", "every lens has had its turn"))
    if run.ending:
        return
    everything = failures_of(course.planning, state, facts)
    failures = [each for each in everything if each.source in run.graph.steps and run.graph[each.source].planning]
    if failures and state.walk.planning_round < max(step.node.rounds for step in run.graph if step.planning):
        run.emit(PassEnded(iteration=state.iteration, next="round", failures=tuple(failures)))
    elif (generator := run.graph.generator) and generator.id in facts.verdicts:
        _adopt(course, generator.id, everything)
    elif not generator and any(name in facts.verdicts and not facts.failed(name) for name in course.planners):
        run.emit(PassEnded(iteration=state.iteration, next="pass"))
    else:
        _give_up(course, everything)


def _give_up(course: Course, failures: Sequence[Failure]) -> None:
    course.failures = tuple(failures)
    causes = "; ".join(f"[{failure.source}] {failure.text}" for failure in failures)
    course.run.halt(Ending("planning", f"no plan was made: {causes}"))


def _adopt(course: Course, planner: str, failures: list[Failure]) -> None:
    """Have a generated graph approved and splice it in, or else send it back while re-plans are left."""
    from nightrail.core.powers import new_powers
    from nightrail.engine.proposals import proposal

    run, state = course.run, course.state
    may_replan = state.replans < run.loop.rails.replan_limit
    result, graph = state.results[planner], None
    if result.verdict is None:
        try:
            graph = proposal(run, result.reply).plan
        except ConfigError as error:  # it was sound under an earlier config
            failures = [Failure(planner, f"the graph cannot be used: {error}", "", (planner,))]
    if graph is None:
        if may_replan and not (result.verdict and result.verdict.fault):
            run.emit(PassEnded(iteration=state.iteration, next="replan", failures=tuple(failures)))
        else:
            _give_up(course, failures)
        return
    approvals = Board(run.graph, run.graph.plan_approvals, run.loop.verdict.policy)
    facts = course.walk(approvals)
    if run.ending:
        return
    refusals = failures_of(approvals, state, facts)
    if run.graph.plan_approvals <= facts.verdicts.keys() and not refusals:
        run.emit(GraphAdopted(plan=graph, powers=new_powers(graph, run.given)))
        run.emit(PassEnded(iteration=state.iteration, next="pass"))
        course.reshape()
    elif may_replan:
        run.emit(PassEnded(iteration=state.iteration, next="replan", failures=(*failures, *refusals)))
    else:
        course.failures = tuple(refusals)
        run.halt(rejection(refusals))
