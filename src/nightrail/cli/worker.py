"""`worker`."""

import time
from contextlib import suppress

import click

from nightrail.cli.text import one_line


@click.command("worker")
@click.option("--temporal", metavar="HOST:PORT", required=True, help="The server that the night uses too.")
@click.option("--jobs", "-j", type=click.IntRange(1, 64), default=1, show_default=True, help="Rounds at a time.")
@click.option("--name", help="As reports show it.  [default: the host's name]")
def command(temporal: str, jobs: int, name: str | None) -> int:
    """Play rounds for `work --temporal` on another machine, with this machine's agents and logins.

    Start it in a clone of the project, to have that clone's history, .env and dependencies.
    """
    from nightrail.cluster.worker import serve

    def say(text: str) -> None:
        with suppress(OSError):  # a closed pipe or terminal is no reason to stop the work
            click.echo(f"{time.strftime('%H:%M:%S')}  {one_line(text, 600)}")

    return 128 + serve(temporal, name, jobs, say)
