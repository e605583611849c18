"""Words and figures for the terminal."""

import re
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from collections.abc import Sequence

    from nightrail.journal.result import AgentCost, Cost

_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
COLOURS = {
    "green": ("pass", "verified", "done", "landed", "granted"),
    "red": ("fail", "error", "aborted", "critical", "failed", "abort", "denied", "refused"),
    "yellow": ("halted", "parked", "blocked", "interrupted", "warning", "again", "discard", "requested"),
    "cyan": ("running", "start"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, and all else on stderr.")


def _run_ids(_context: object, _parameter: object, typed: str) -> list[str]:
    from nightrail.cli.runs import project_root
    from nightrail.journal.home import list_runs, runs_folder

    return [
        run.name for run in list_runs(runs_folder(project_root()), minor="-" in typed[5:]) if run.name.startswith(typed)
    ]


run_argument = click.argument("run_id", metavar="[RUN]", required=False, shell_complete=_run_ids)


def plain(text: str) -> str:
    """Text from a user or an agent, with nothing in it that a terminal would obey."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNPRINTABLE, "\ufffd", re.sub(_ESCAPE, "", text).replace("\r\n", "\n"))


def one_line(text: str, most: int = 160, *, squeeze: bool = True) -> str:
    line = plain(text[: most * 10])
    line = " ".join(line.split() if squeeze else line.splitlines())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def colour_of(status: str) -> str:
    return next((colour for colour, words in COLOURS.items() if status in words), "bright_black")


def badge(status: str, width: int = 7) -> str:
    return click.style(status, fg=colour_of(status)) + " " * (width - len(status))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def money(cost: "Cost") -> str:
    """An unknown price is never shown as $0."""
    parts = [dollars(cost.cost_usd)] if cost.cost_usd else []
    if cost.estimated_cost_usd:
        parts.append(f"{dollars(cost.estimated_cost_usd)} (estimate)")
    if cost.unpriced_tokens:
        parts.append(f"unknown cost for {count(cost.unpriced_tokens, 'token')}")
    return " + ".join(parts) or "no cost reported"


def cost_rows(agents: "Sequence[AgentCost]") -> list[str]:
    table = [
        (
            one_line(each.agent),
            one_line(f"{each.adapter} {each.model or ''}"),
            count(each.calls, "call"),
            f"{each.input_tokens:,} in, {each.output_tokens:,} out" if each.input_tokens or each.output_tokens else "",
            money(each),
        )
        for each in agents
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip() for row in table
    ]


def print_json(value: object) -> None:
    from nightrail.journal.encoding import encode

    click.echo(encode(value))


def on(worker: str | None) -> str:
    return f" on {one_line(worker)}" if worker else ""
