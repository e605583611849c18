"""`report` and `gc`."""

import click

from nightrail.cli.fitting import show
from nightrail.cli.runs import project_root, reader_of
from nightrail.cli.text import count, json_option, print_json, run_argument


@click.command("report")
@run_argument
@click.option("--markdown", is_flag=True, help="Print it as Markdown.")
@json_option
def command(run_id: str | None, markdown: bool, as_json: bool) -> None:
    """The morning report of the latest night: what landed, what did not, and what waits for you."""
    import msgspec

    from nightrail.cli.morning import night_report, waiting
    from nightrail.cli.report import report
    from nightrail.core.events import RunStarted
    from nightrail.journal import home
    from nightrail.journal.reader import Reader
    from nightrail.journal.result import look_at

    def is_night(reader: Reader) -> bool:
        first = next(reader.events(), None)
        return isinstance(first, RunStarted) and first.kind == "night"

    runs = () if run_id else home.list_runs(home.runs_folder(project_root()), minor=False)
    nights = (run.name for run in runs if is_night(Reader(run / home.JOURNAL)))
    state, result = look_at(reader_of(run_id or next(nights, None)))
    if as_json:
        print_json(msgspec.to_builtins(result) | {"waiting": [row._asdict() for row in waiting(state.started.root)]})
    elif not markdown:
        show(report(state, result))
    elif state.started.kind == "night":
        click.echo(night_report(state, result, markdown=True))
    else:
        click.echo("\n".join(f"    {line}" for line in click.unstyle(report(state, result)).splitlines()))


@click.command()
@click.option(
    "--days", type=click.FloatRange(min=0), default=30, show_default=True, help="Keep runs active this recently."
)
@json_option
def gc(days: float, as_json: bool) -> None:
    """Remove the project's old runs, the snapshots that only they needed, and its pooled worktrees."""
    from nightrail.backlog.pruning import prune

    pruned = prune(project_root(), days)
    if as_json:
        print_json({"runs": pruned.runs, "freedBytes": pruned.freed})
    else:
        click.echo(f"Removed {count(pruned.runs, 'run')}, and freed {pruned.freed / 1e6:,.1f} MB.")
