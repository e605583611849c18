"""The report of a night: what landed, what was discarded and why, what waits for the user, and the spend."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import click

from nightrail.backlog import inbox
from nightrail.backlog.items import Items
from nightrail.cli.text import colour_of, cost_rows, count, dollars, duration, money, on, one_line, plain
from nightrail.core.events import RoundEnded
from nightrail.journal.result import Result
from nightrail.journal.state import RunState
from nightrail.sdk.backlog import backlog_at

MOST_ROWS = 50


class Row(NamedTuple):
    text: str
    commands: tuple[str, ...] = ()
    more: tuple[str, ...] = ()  # lines that must be read whole


def _command(*words: str) -> str:
    return shlex.join(["nightrail", words[0], *["--"] * any(word.startswith("-") for word in words), *words[1:]])


def waiting(root: str) -> list[Row]:
    with backlog_at(Path(root)) as database:
        return list(map(_row, inbox.waiting(database)))


def _row(each: inbox.Waiting) -> Row:
    item = each.item
    if each.kind == "exemption":
        return Row(f"{item}: {each.text}", tuple(_command(verb, item, each.path or "") for verb in ("grant", "deny")))
    if each.kind == "question":
        return Row(f"{item} asks: {each.text}", (_command("answer", item, "YOUR ANSWER"),))
    if each.kind == "approval":
        commands = (
            _command("diff", each.run_id or ""),
            _command("approve", item),
            _command("reject", item, "WHAT TO CHANGE"),
        )
        first, *more = each.text.splitlines() or [""]
        return Row(f"{item} needs an approval: {first}", commands, tuple(more))
    return Row(
        f"{item} {'failed' if each.kind == 'failed' else 'is stuck'}: {each.text}",
        (_command("retry", item), _command("drop", item)),
    )


def _way_on(root: str, result: Result) -> str:
    if result.cause in ("config", "auth", "abort", "worker"):
        return "Mend what stopped the night, and then:"
    with backlog_at(Path(root)) as database:
        any_ready = Items(database).where("state = 'ready' LIMIT 1")
    return "Go on with the backlog:" if any_ready else "No item is ready. Settle what waits for you, and then:"


def _ways_to_look(discarded: RoundEnded, *, is_last: bool) -> tuple[str, ...]:
    verbs = ("diff",) if discarded.abort_code else ("status", "diff") if is_last else ()  # `status` has the output
    return tuple(_command(verb, discarded.run_id) for verb in verbs)


def _sections(state: RunState, result: Result) -> list[tuple[str, list[Row]]]:
    rounds, branch = state.rounds, state.loop.backlog.branch
    landed = [Row(f"{each.commit[:10]}  {each.item}{on(each.worker)}: {each.title}") for each in rounds if each.commit]
    last = {each.item: each for each in rounds}
    discarded = [
        Row(
            f"{each.item}, round {each.round}{on(each.worker)}: {each.reason}",
            _ways_to_look(each, is_last=each is last[each.item]),
        )
        for each in rounds
        if each.outcome == "discarded" and not each.kept
    ]
    kept = [Row(f"{each.item}: {each.reason}") for each in last.values() if each.kept and each.outcome == "discarded"]
    taking = shlex.join(["git", "log", "--stat", f"HEAD..{branch}"]), shlex.join(["git", "merge", branch])
    steps = [Row("Read what landed, and take it:", taking)] if landed else []
    aborted = {each.item for each in rounds if each.abort_code}  # listed as discarded, with their paths
    if result.status == "running":
        steps.append(Row("Follow it:", ("nightrail status --watch",)))
    elif not result.verified:
        steps.append(Row(_way_on(state.started.root, result), ("nightrail work",)))
    return [
        ("Waiting for you", waiting(state.started.root)),
        (
            "At work" if result.status == "running" else "Cut off",
            [Row(f"{each.item}{on(each.worker)}: {each.title}") for each in state.open_rounds.values()],
        ),
        (f"Landed on {branch}", landed),
        ("Discarded", discarded),
        ("Kept for the next night", kept),
        (
            "Warnings",
            [
                Row(f"{each.item}: " * bool(each.item) + each.message)
                for each in state.alerts
                if each.code != "night-stopped" and not (each.code == "gate-abort" and each.item in aborted)
            ],
        ),
        ("Cost by agent", [Row(row) for row in cost_rows(result.agents)]),
        ("Next", steps),
    ]


def night_report(state: RunState, result: Result, *, markdown: bool = False) -> str:
    title = {"verified": "done", "aborted": "abort"}.get(result.status, result.status).upper()
    reason = result.reason + (f" (code {result.abort_code})" if result.status == "aborted" else "")
    budget = dollars(state.loop.backlog.max_cost_usd)
    facts = f"{count(len(state.rounds), 'round')}, {duration(result.wall_seconds)}, {money(result)}, budget {budget}"
    if markdown:
        lines = [f"# Night {result.run_id}: {title.lower()}", "", _escaped(reason), "", facts]
    else:
        lines = [
            f"{click.style(title, fg=colour_of(result.status), bold=True)}  {one_line(reason, 1500)}",
            f"night {result.run_id}: {facts}",
        ]
    for heading, rows in _sections(state, result):
        if not markdown and len(rows) > MOST_ROWS:
            rows = [*rows[:MOST_ROWS], Row(f"and {len(rows) - MOST_ROWS:,} more:", ("nightrail report --markdown",))]
        if rows:
            lines += (
                ["", f"## {_escaped(heading)}", ""] if markdown else ["", click.style(one_line(heading), bold=True)]
            )
        for text, commands, more in rows:
            shown = [*map(plain, more), *(one_line(command, 5000, squeeze=False) for command in commands)]
            if markdown:
                lines += [
                    f"- {_escaped(text)}",
                    *(["", *(f"      {command}" for command in shown), ""] if shown else []),
                ]
            else:
                lines += [f"  {one_line(text, 400, squeeze=False)}", *(f"      {command}" for command in shown)]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&|~#!])", r"\\\1", one_line(text, 1500))
