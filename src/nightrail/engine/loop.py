"""The run loop: plan, walk the graph, and route, until the work is verified or there is cause to stop."""

import threading

from nightrail.core.board import Facts
from nightrail.core.events import GateResult, PassEnded, PassStarted
from nightrail.core.router import Ending, route
from nightrail.engine.course import Course
from nightrail.engine.feedback import failures_of
from nightrail.engine.planning import plan
from nightrail.engine.recording import Recording
from nightrail.engine.sites import Sites
from nightrail.journal.state import RunState
from nightrail.workspace.git import GitError


def drive(sites: Sites, recording: Recording | None = None) -> RunState:
    course, run, state = Course(sites, recording or Recording()), sites.run, sites.run.state
    try:
        course.rails.judge()
        while not run.ending:
            if state.next == "start" and state.iteration >= run.loop.rails.iteration_cap:
                run.halt(Ending("iterations", "the new definition needs another pass, and max_iterations allows none"))
            elif state.next == "round" or (state.next in ("start", "replan") and course.planners):
                number = state.walk.planning_round + 1 if state.next == "round" else 1
                run.emit(PassStarted(iteration=state.iteration, planning_round=number))
            elif state.next != "walking":
                run.emit(PassStarted(iteration=state.iteration + 1))
            elif state.walk.planning_round:
                plan(course)
            else:
                _make_pass(course)
        course.end(run.ending)
    except (GitError, OSError) as error:
        run.emit(Ending("error", f"the run cannot go on: {error}").event(state.tree, wall_seconds=run.wall_seconds))
    return state


def _make_pass(course: Course) -> None:
    run, state = course.run, course.state
    course.rails.judge()
    facts = course.walk(course.passes)
    if not (run.ending and run.ending.abort_code):
        run.emit(GateResult(iteration=state.iteration, steps=course.check_results(facts)))
    if run.ending:
        return
    if course.passes.verified(facts) and not course.rails.red:
        if state.assignment.prove:
            course.nodes.proof.finding(state.tree, threading.Event())
        course.verify(facts)
    else:
        _route(course, facts)


def _route(course: Course, facts: Facts) -> None:
    run, state = course.run, course.state
    course.failures = failures = (*course.rails.red, *failures_of(course.passes, state, facts))
    stronger = course.stronger_agents()
    choice = route(
        run.loop.rails,
        [*state.failed_passes, failures],
        iteration=state.iteration,
        replans=state.replans,
        planners=course.planners,
        can_escalate=bool(stronger),
    )
    if isinstance(choice, Ending):
        run.halt(choice)
    elif ending := course.nodes.wallet.exhausted():
        run.halt(ending)
    else:
        course.checkout.hold(state.tree)
        course.rails.elsewhere = []
        if choice == "escalate":
            run.emit(PassEnded(iteration=state.iteration, next="pass", failures=failures, escalated=stronger))
            course.reshape()
        else:
            run.emit(PassEnded(iteration=state.iteration, next=choice, failures=failures))
