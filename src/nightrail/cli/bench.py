"""`bench` and `route`."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from nightrail.cli.run import goal_option, yes_option
from nightrail.cli.text import count, dollars, duration, json_option, one_line, print_json

if TYPE_CHECKING:
    from nightrail.core.comparison import Spread
    from nightrail.sdk.comparison import Comparison, Score

HEADINGS = ("config", "verified", "95% interval", "passes", "cost", "time")


@click.command("bench")
@click.argument("file", type=click.Path(dir_okay=False), default="bench.yaml")
@click.option("--max-cost-usd", type=float, help="One budget for all the runs, on top of each one's own.")
@yes_option
@json_option
def command(file: str, max_cost_usd: float | None, yes: bool, as_json: bool) -> int:
    """Compare configs over repeated runs, each from the same tree. Your checkout is not touched."""
    from nightrail.cli.follow import attend
    from nightrail.sdk.comparison import bench_with

    found, signalled = attend(lambda hooks: bench_with(hooks, file, max_cost_usd), as_json=as_json, yes=yes)
    _show(found, as_json)
    return signalled or (0 if found.whole else 2)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False), required=False)
@click.option("--agent", "agents", multiple=True, help="A writer to try, as for `run`.  [default: those installed]")
@click.option("--variants", type=click.IntRange(min=2), help="Try at most so many mixes.  [default: 4, or all named]")
@click.option("--repeat", type=click.IntRange(min=1), default=1, show_default=True, help="Runs of each mix.")
@click.option("--max-cost-usd", type=float, default=5, show_default=True, help="One budget for all the runs.")
@goal_option
@click.option("--yes", "-y", is_flag=True, help="Spend without asking.")
@json_option
def route(
    file: str | None,
    agents: tuple[str, ...],
    variants: int | None,
    repeat: int,
    max_cost_usd: float,
    goal: str | None,
    yes: bool,
    as_json: bool,
) -> int:
    """Find which agent does a loop's writing best, under one budget. Your checkout is not touched."""
    from nightrail.cli.follow import attend
    from nightrail.sdk.comparison import require_budget
    from nightrail.sdk.mixes import AS_CONFIGURED, mixes_of, route_with

    require_budget(max_cost_usd)
    mixes = mixes_of(file, agents, variants, goal=goal)
    plan = f"{count(repeat, 'run')} of each of these, for up to {dollars(max_cost_usd)} in all:"
    click.echo("\n".join([plan, *(f"  {one_line(name)}" for name in mixes)]), err=True)
    if not yes:
        _ask_to_spend()
    found, signalled = attend(lambda hooks: route_with(hooks, mixes, repeat, max_cost_usd), as_json=as_json)
    _show(found, as_json)
    if found.best is None:
        click.echo("No mix verified.", err=as_json)
    else:
        words = ["nightrail", "run", *([file] if file else []), *(["--goal", goal] if goal else [])]
        words += [] if found.best == AS_CONFIGURED else ["--agent", found.best]
        click.echo(f"Best: {one_line(shlex.join(words), 2000, squeeze=False)}", err=as_json)
    return signalled or (0 if found.best else 2)


def _ask_to_spend() -> None:
    from nightrail.cli.approve import someone_is_there
    from nightrail.core.errors import NightrailError

    if not someone_is_there():
        raise NightrailError("route asks before it spends, and there is no terminal to ask at. To agree: --yes")
    if not click.confirm("Go on?", err=True):
        raise NightrailError("nothing was run")


def _show(found: "Comparison", as_json: bool) -> None:
    table = [HEADINGS, *map(_cells, found.configs)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    spent = [dollars(found.spent_usd)] if found.spent_usd else []
    spent += [f"unknown cost for {count(found.unpriced_tokens, 'token')}"] if found.unpriced_tokens else []
    lines = [
        "",
        click.style(one_line(": ".join(filter(None, [found.name, found.task]))), bold=True),
        *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table),
        f"Medians, with the least and the most. In all: {' + '.join(spent) or 'no cost reported'}.",
        *(
            f"{one_line(each.id)} was cut short: {one_line(each.cut_short, 600)}"
            for each in found.configs
            if each.cut_short
        ),
    ]
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        print_json(found)


def _cells(score: "Score") -> tuple[str, ...]:
    if score.pass_rate_interval is None:
        return one_line(score.id, 60), "no result", "", "", "", ""
    low, high = score.pass_rate_interval
    cost = score.cost_usd
    return (
        one_line(score.id, 60),
        f"{score.passed} of {score.counted}",
        f"{low:.0%} to {high:.0%}",
        _spread(score.iterations, "{:g}".format),
        "none reported" if cost and not cost.max else _spread(cost, dollars),
        _spread(score.wall_seconds, duration),
    )


def _spread(spread: "Spread | None", say: Callable[[float], str]) -> str:
    if spread is None:
        return "unknown"
    least, most = say(spread.min), say(spread.max)
    return say(spread.median) + ("" if least == most else f" ({least} to {most})")
