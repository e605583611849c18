"""The closing report, which `status` also prints: how a run stands, why, and what to do next."""

import textwrap
from collections.abc import Sequence

import click

from nightrail.cli.text import badge, colour_of, cost_rows, count, dollars, duration, money, on, one_line, plain
from nightrail.journal.advice import advice
from nightrail.journal.result import Result
from nightrail.journal.state import RunState

MOST_FILES = 20
MOST_FAILURE_LINES = 15


def report(state: RunState, result: Result) -> str:
    if state.started.kind == "night":
        from nightrail.cli.morning import night_report

        return night_report(state, result)
    title = "ABORT" if result.status == "aborted" else result.status.upper()
    title = f"UNDONE, was {title}" if state.undone else title
    code = f" (code {result.abort_code})" if result.status == "aborted" else ""
    reason = textwrap.indent(plain(result.reason), " " * (len(title) + 2)).lstrip()
    lines = [f"{click.style(title, fg=colour_of(result.status), bold=True)}  {reason}{code}"]
    if result.status == "aborted":
        lines += [f"       {one_line(path, 4096)}" for path in result.paths or ()]
    cap = state.loop.rails
    passes = f"{result.iterations} of {count(cap.iteration_cap, 'pass')}"
    spent = f"{money(result)}, budget {dollars(cap.cost_cap)}"
    lines.append(
        f"run {result.run_id}{on(state.assignment.worker)}: {passes}, {duration(result.wall_seconds)}, {spent}"
    )
    for heading, rows in (
        ("Verdicts", _verdicts(result)),
        ("Still failing", _failures(state)),
        ("Gaps that the reviews named", [one_line(f"[{gap.node}] {gap.gap}", 400) for gap in result.gaps]),
        ("Files taken back" if state.undone else "Files changed", _some(result.files)),
        ("Put back, and kept in a snapshot", _dropped(state)),
        ("Warnings", [one_line(alert.message, 600) for alert in state.alerts if alert.code != "gate-abort"]),
        ("Cost by agent", cost_rows(result.agents)),
        ("Next", [plain(line) for line in advice(state, result)]),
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
