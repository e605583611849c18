"""What to do next about a run, with the command for it."""

import shlex
from collections.abc import Iterator

from nightrail.journal.home import is_minor
from nightrail.journal.result import Result
from nightrail.journal.state import RunState

MOST_LINES = 15


def _ends(lines: list[str]) -> list[str]:
    """A check's output mostly ends with the cause."""
    return lines if len(lines) <= MOST_LINES else [*lines[:2], "[...]", *lines[3 - MOST_LINES :]]


def advice(state: RunState, result: Result) -> Iterator[str]:
    run, rails = shlex.quote(result.run_id), state.loop.rails
    resume = f"nightrail resume {run}"
    config = state.started.origin.config
    reloaded = f"{resume} --file {shlex.quote(config)}" if config else resume  # else the run keeps its first definition
    more_passes = f"{resume} --max-iterations {max(rails.iteration_cap, result.iterations + 3)}"
    if state.started.kind == "night":
        yield (
            "Follow it: nightrail status --watch" if result.status == "running" else "Read the report: nightrail report"
        )
        return
    if state.started.kind != "run":
        yield f"Read its work: nightrail diff {run}" if state.assignment.item else "See the backlog: nightrail items"
        return
    if is_minor(result.run_id) and result.status != "running":  # of `bench` or `route`, so not in the user's folder
        yield f"Read its work: nightrail diff {run}"
        yield f"Take it into your folder: nightrail replay {run}"
        return
    if result.commit:
        yield f"It is committed: git show {result.commit[:10]}"
        return
    if result.commit_error:
        yield from _ends(f"It is verified, but was not committed: {result.commit_error}".splitlines())
    if state.undone:
        yield "Nothing: the run was undone."
        return
    steps = {
        "iterations": f"Give it more passes: {more_passes}",
        "cost": f"Give it more money: {resume} --max-cost-usd {2 * max(rails.cost_cap, state.spend.total.dollars):.2f}",
        "tokens": f"Give it more tokens: {resume} --max-tokens {2 * state.spend.total.tokens}",
        "wall": f"Give it more time: {resume} --max-wall-minutes {2 * (rails.max_wall_minutes or 0):g}",
        "stall": f"Give it a hint, or mend the cause yourself: {more_passes} --answer '...'",
        "rail": f"The paths were put back. Widen the rail and start anew, or try again: {more_passes}",
        "approval": f"Answer at a terminal: {resume}",
        "usage_limit": f"Go on when the window opens, or name a `fallback` agent: {resume}",
        "auth": f"Mend the login, then: {resume}",
        "config": f"Mend that, then: {reloaded}",
        "blocked": f"Make that change yourself, or widen the rails (then add --file FILE): {resume} --answer '...'",
        "question": f"Answer it: {resume} --answer '...'",
        "abort": f"Its work is kept: nightrail diff {run}" if state.dropped else "Mend that, then run again.",
        "verified": f"Read the work: nightrail diff {run}" if result.files else "No file was changed.",
    }
    if result.status == "running":
        yield f"Follow it: nightrail status {run} --watch"
        return
    yield steps.get(result.cause or "", f"Go on: {resume}")
    if result.cause == "approval":
        yield f"Or approve: {resume} --yes"
    if result.cause in ("iterations", "stall", "unmendable", "planning", "rail"):
        yield f"Read what each node said: nightrail logs {run}"
    if result.files:
        yield f"Take it back: nightrail undo {run}"
