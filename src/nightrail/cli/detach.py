"""`-d`: going on in the background, once the run has begun."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click

from nightrail.cli.text import print_json
from nightrail.journal.home import runs_folder
from nightrail.journal.state import RunState


def detach(as_json: bool) -> Callable[[RunState], None]:
    """Returns only in the background process, with what to call as its first node or round begins.

    Until then it has the terminal, so that an error at the start is seen, and gives the command's exit code.
    """
    heard, tell = os.pipe()
    sys.stdout.flush()
    if child := os.fork():
        os.close(tell)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda caught, _: os.kill(child, caught))
        sys.exit(0 if os.read(heard, 1) else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os.close(heard)
    os.setsid()

    def begun(state: RunState) -> None:
        run_id = state.started.run_id
        log = runs_folder(Path(state.started.root)) / run_id / "detached.log"
        if as_json:
            print_json(
                {"runId": run_id, "detached": True, "log": str(log), "journal": str(log.with_name("journal.jsonl"))}
            )
        else:
            click.echo(
                f"{run_id} goes on in the background.\nFollow it: nightrail status --watch\nEnd it: nightrail stop"
            )
        with open(os.devnull) as nothing, log.open("a") as output:
            for source, target in ((nothing, 0), (output, 1), (output, 2)):
                os.dup2(source.fileno(), target)
        os.write(tell, b"!")
        os.close(tell)

    return begun
