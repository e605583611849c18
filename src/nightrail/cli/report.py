"""The closing report, which `status` also prints: how a run stands, why, and what to do next."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence

import click

from nightrail.cli.text import badge, colour_of, cost_rows, count, dollars, duration, money, one_line, plain
from nightrail.journal.result import Result
from nightrail.journal.state import RunState

MOST_FILES = 20
MOST_FAILURE_LINES = 15


def report(state: RunState, result: Result) -> str:
    if state.started.kind == "night":
        from nightrail.cli.morning import night_report

        return night_report(state, result)
    title = "ABORT" if result.status == "aborted" else result.status.upper()
    code = f" (code {result.abort_code})" if result.status == "aborted" else ""
    reason = textwrap.indent(plain(result.reason), " " * (len(title) + 2)).lstrip()
    lines = [f"{click.style(title, fg=colour_of(result.status), bold=True)}  {reason}{code}"]
    if result.status == "aborted":
        lines += [f"       {one_line(path, 4096)}" for path in result.paths or ()]
    cap = state.loop.rails
    passes = f"{result.iterations} of {count(cap.iteration_cap, 'pass')}"
    spent = f"{money(result)}, budget {dollars(cap.cost_cap)}"
    lines.append(f"run {result.run_id}: {passes}, {duration(result.wall_seconds)}, {spent}")
    for heading, rows in (
        ("Verdicts", _verdicts(result)),
        ("Still failing", _failures(state)),
        ("Gaps that the reviews named", [one_line(f"[{gap.node}] {gap.gap}", 400) for gap in result.gaps]),
        ("Files changed", _some(result.files)),
        ("Put back, and kept in a snapshot", _dropped(state)),
        ("Warnings", [one_line(alert.message, 600) for alert in state.alerts if alert.code != "gate-abort"]),
        ("Cost by agent", cost_rows(result.agents)),
        ("Next", list(advice(state, result))),
    ):
        if rows:
            lines += ["", click.style(heading, bold=True), *(f"  {row}" for row in rows)]
    return "\n".join(lines)


def _verdicts(result: Result) -> list[str]:
    width = max((len(each.node) for each in result.nodes), default=0)
    return [
        f"{badge(each.status)} {one_line(each.node):{width}}  {one_line(each.evidence, 300)}".rstrip()
        for each in result.nodes
    ]


def _failures(state: RunState) -> list[str]:
    rows = []
    for failure in state.ended.failures if state.ended and not state.ended.abort_code else ():
        lines = plain(failure.text).splitlines() or [""]
        if len(lines) > MOST_FAILURE_LINES:
            lines = (
                lines[:MOST_FAILURE_LINES] if failure.rail else [lines[0], "[...]", *lines[2 - MOST_FAILURE_LINES :]]
            )
        rows += [f"[{one_line(failure.source)}] {lines[0][:300]}", *(f"  {line[:300]}" for line in lines[1:])]
    return rows


def _some(paths: Sequence[str]) -> list[str]:
    more = [f"and {len(paths) - MOST_FILES:,} more"] if len(paths) > MOST_FILES else []
    return [*(one_line(path, 300) for path in paths[:MOST_FILES]), *more]


def _dropped(state: RunState) -> list[str]:
    return list(dict.fromkeys(f"{', '.join(_some(each.paths))}: {one_line(each.reason)}" for each in state.dropped))


def advice(state: RunState, result: Result) -> Iterator[str]:
    run, rails = shlex.quote(result.run_id), state.loop.rails
    resume = f"nightrail resume {run}"
    more_passes = f"{resume} --max-iterations {max(rails.iteration_cap, result.iterations + 3)}"
    if state.started.kind != "run":
        yield f"Read its work: nightrail diff {run}" if state.assignment.item else "See the backlog: nightrail items"
        return
    if result.commit:
        yield f"It is committed: git show {result.commit[:10]}"
        return
    if result.commit_error:
        yield from f"It is verified, but was not committed: {plain(result.commit_error)}".splitlines()[
            :MOST_FAILURE_LINES
        ]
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
        "approval": f"Answer at a terminal: {resume}    Or approve: {resume} --yes",
        "usage_limit": f"Go on when the window opens, or name a `fallback` agent: {resume}",
        "auth": f"Mend the login, then: {resume}",
        "config": f"Mend that, then: {resume}    After a change to the config, add: --file FILE",
        "blocked": f"Make that change yourself, or widen the rails (then add --file FILE): {resume} --answer '...'",
        "question": f"Answer it: {resume} --answer '...'",
        "abort": f"Its work is kept: nightrail diff {run}" if state.dropped else "Mend that, then run again.",
        "verified": f"Read the work: nightrail diff {run}" if result.files else "No file was changed.",
    }
    if result.status == "running":
        yield f"Follow it: nightrail status {run} --watch"
        return
    yield steps.get(result.cause or "", f"Go on: {resume}")
    if result.cause in ("iterations", "stall", "unmendable", "planning", "rail"):
        yield f"Read what each node said: nightrail logs {run}"
    if result.files:
        yield f"Take it back: nightrail undo {run}"
