"""Seeing a run through from the command line: progress, approvals, signals, the report and the exit code."""

import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

import click

from nightrail.cli.approve import TerminalApprover, someone_is_there
from nightrail.cli.lines import line_for
from nightrail.cli.report import report
from nightrail.cli.text import print_json
from nightrail.core.events import AnyEvent
from nightrail.engine.context import Approval, Hooks, Stop
from nightrail.journal.result import Result
from nightrail.journal.state import RunState

if TYPE_CHECKING:
    from nightrail.cli.live import LiveView


class PlainView:
    def __init__(self, err: bool) -> None:
        self.err = err
        self.state: RunState | None = None

    def event(self, event: AnyEvent) -> None:
        if line := line_for(event):
            with suppress(OSError):  # a closed pipe or terminal is no reason to stop the work
                click.echo(line, err=self.err)

    output = None

    def showing(self) -> AbstractContextManager[None]:
        return nullcontext()

    paused = showing


def view_for(err: bool) -> "PlainView | LiveView":
    stream = sys.stderr if err else sys.stdout
    if not stream.isatty():
        return PlainView(err)
    from nightrail.cli.live import LiveView

    return LiveView(stream)


def follow(operation: Callable[[Hooks], Result], *, as_json: bool, yes: bool) -> int:
    view, stop, ask = view_for(err=as_json), Stop(), TerminalApprover()
    signals: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        signals.append(number)
        stop(f"interrupted by {signal.Signals(number).name}")
        if len(signals) > 1:
            signal.signal(number, signal.SIG_DFL)  # a third ends the runner at once, and its nodes with it

    def approve(approval: Approval) -> bool | str | None:
        if yes or not someone_is_there():
            return yes or None
        with view.paused():
            return ask(approval)

    def on_state(state: RunState) -> None:
        view.state = state

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup is obeyed
            signal.signal(number, on_signal)
    with view.showing():
        result = operation(
            Hooks(approve=approve, on_state=on_state, on_event=view.event, on_output=view.output, stop=stop)
        )
    assert view.state
    click.echo(f"\n{report(view.state, result)}", err=as_json)
    if as_json:
        print_json(result)
    return 128 + signals[0] if signals else 0 if result.verified else 2
