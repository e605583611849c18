"""`spend`."""

import time

import click
import msgspec

from nightrail.cli.runs import project_root
from nightrail.cli.text import cost_rows, count, json_option, money, plain, print_json
from nightrail.core.usage import NO_USAGE, AgentSpend
from nightrail.journal.home import JOURNAL, list_runs, runs_folder, state_home
from nightrail.journal.reader import JournalError, Reader
from nightrail.journal.result import Cost, agent_cost, cost_fields
from nightrail.journal.spend import add_up


@click.command("spend")
@click.option(
    "--days", type=click.IntRange(min=1), default=30, show_default=True, help="Count runs active this recently."
)
@click.option("--all", "everywhere", is_flag=True, help="Count every project, not only this one.")
@json_option
def command(days: int, everywhere: bool, as_json: bool) -> None:
    """What the runs have cost, by agent."""
    folders = state_home().glob("runs/*") if everywhere else [runs_folder(project_root())]
    since, runs = time.time() - days * 86400, 0
    agents: dict[tuple[str, str, str], AgentSpend] = {}
    for journal in (run / JOURNAL for folder in folders for run in list_runs(folder)):
        if journal.stat().st_mtime < since:
            continue
        try:
            state = Reader(journal).fold()
        except JournalError as error:
            click.echo(f"warning: not counted: {plain(str(error))}", err=True)
            continue
        if state.started.kind != "night":  # its rounds are runs of their own
            runs += 1
            add_up(
                agents, {(name, each.adapter, each.model or ""): each for name, each in state.spend.by_agent.items()}
            )
    rows = [agent_cost(key[0], each) for key, each in sorted(agents.items(), key=lambda item: -item[1].usage.dollars)]
    cost = Cost(**cost_fields(sum((each.usage for each in agents.values()), NO_USAGE)))
    if as_json:
        print_json({"days": days, "runs": runs, **msgspec.to_builtins(cost), "agents": rows})
    else:
        click.echo(
            "\n".join(
                [
                    f"{count(runs, 'run')} in {count(days, 'day')}: {money(cost)}",
                    *(f"  {row}" for row in cost_rows(rows)),
                ]
            )
        )
