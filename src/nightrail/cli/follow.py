"""Seeing a run through from the command line: progress, approvals, signals, the report and the exit code."""

import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, TypeVar

import click
from msgspec import to_builtins

from nightrail.cli.fitting import show
from nightrail.cli.lines import line_for
from nightrail.cli.report import report
from nightrail.cli.text import plain, print_json
from nightrail.core.events import AnyEvent, NodeStarted, RoundStarted
from nightrail.engine.context import Approval, Approver, Hooks, Stop, approve_all
from nightrail.journal.result import Result
from nightrail.journal.state import RunState

if TYPE_CHECKING:
    from nightrail.cli.live import LiveView
    from nightrail.github.proposals import Proposal, Proposer

T = TypeVar("T")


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


def attend(
    operation: Callable[[Hooks], T],
    *,
    as_json: bool,
    yes: bool = False,
    attended: bool = True,
    detached: bool = False,
    on_state: Callable[[RunState], None] = lambda _: None,
) -> tuple[T, int]:
    """Show an operation's progress. Returns its value, and the exit code for the signal that ended it, or 0."""
    begun = None
    if detached:
        from nightrail.cli.detach import detach

        begun = detach(as_json)
    view, stop = PlainView(as_json) if detached else view_for(err=as_json), Stop()
    signals: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        signals.append(number)
        stop(f"interrupted by {signal.Signals(number).name}")
        if len(signals) > 1:
            signal.signal(number, signal.SIG_DFL)  # a third ends the runner at once, and its nodes with it

    def see(state: RunState) -> None:
        view.state = state
        on_state(state)

    def hear(event: AnyEvent) -> None:
        nonlocal begun
        if begun and view.state and isinstance(event, NodeStarted | RoundStarted):  # a night is past its preflight
            begun(view.state)
            begun = None
        view.event(event)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup is obeyed
            signal.signal(number, on_signal)
    approve = approve_all if yes else _at_the_terminal(view) if attended else None
    with view.showing():
        value = operation(Hooks(approve=approve, on_state=see, on_event=hear, on_output=view.output, stop=stop))
    return value, 128 + signals[0] if signals else 0


def _at_the_terminal(view: "PlainView | LiveView") -> Approver:
    always: set[str] = set()

    def approve(approval: Approval) -> bool | str | None:
        from nightrail.cli.approve import ask, someone_is_there

        if approval.node in always or not someone_is_there():
            return approval.node in always or None
        with view.paused():
            return ask(approval, always)

    return approve


def follow(
    operation: Callable[[Hooks], Result], proposer: "Proposer | None" = None, *, as_json: bool, **manner: bool
) -> int:
    states: list[RunState] = []
    if proposer:
        click.echo(plain(proposer.notice), err=True)
    (result, hooks), signalled = attend(
        lambda hooks: (operation(hooks), hooks), as_json=as_json, on_state=states.append, **manner
    )
    show(f"\n{report(states[0], result)}", err=as_json)
    proposal = _propose(proposer, states[0], result, hooks, as_json) if proposer and not signalled else None
    if as_json:
        print_json(to_builtins(result) | to_builtins(proposal) if proposal else result)
    undelivered = result.commit_error or (proposal and proposal.pr_error)
    return signalled or (0 if result.verified and not undelivered else 2)


def _propose(proposer: "Proposer", state: RunState, result: Result, hooks: Hooks, err: bool) -> "Proposal":
    from nightrail.github.proposals import propose

    proposal = propose(proposer, state, result, hooks)
    if proposal.pr:
        words = f"Pull request: {proposal.pr}"
    else:
        words = f"No pull request: {proposal.pr_error or 'there is no new verified work.'}"
        words += f"\nThe verified work is on your branch {proposal.branch}." if proposal.branch else ""
    click.echo(f"\n{plain(words)}", err=err)
    return proposal
