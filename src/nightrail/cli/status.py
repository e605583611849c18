"""`status`."""

import time

import click

from nightrail.cli.fitting import show
from nightrail.cli.report import report
from nightrail.cli.runs import reader_of
from nightrail.cli.text import json_option, print_json, run_argument
from nightrail.journal.lock import ALIVE, is_held
from nightrail.journal.reader import Reader
from nightrail.journal.result import look_at

POLL_SECONDS = 0.2


@click.command("status")
@run_argument
@click.option("--watch", is_flag=True, help="Follow the run until it ends.")
@json_option
def command(run_id: str | None, watch: bool, as_json: bool) -> None:
    """How a run stands, why it stopped, and what to do next."""
    reader = reader_of(run_id)
    state, result = look_at(reader)
    if watch and result.status == "running":
        _watch(reader, as_json)
        state, result = look_at(reader)
    print_json(result) if as_json else show(report(state, result))


def _watch(reader: Reader, as_json: bool) -> None:
    from nightrail.cli.follow import view_for

    view = view_for(err=as_json)
    state = view.state = reader.fold()
    alive = True
    with view.showing():
        view.event(state.started)
        for started in state.running.values():
            view.event(started)
        while alive:
            time.sleep(POLL_SECONDS)
            alive = is_held(reader.path.with_name(ALIVE))
            for event in reader.events():
                state.apply(event)
                view.event(event)
