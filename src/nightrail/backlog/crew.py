"""Who plays a night's rounds: this machine, or workers elsewhere."""

from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from nightrail.backlog.record import NightRecord
from nightrail.backlog.rounds import RoundRequest, RoundResult, play
from nightrail.engine.context import Hooks
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import TICKET
from nightrail.workspace.pool import Worktree


class Crew(Protocol):
    is_remote: bool
    seats: int  # how many rounds it is good for at once

    def serving(self, workshop: Workshop, record: NightRecord, purse: Wallet) -> AbstractContextManager[object]: ...

    def play(self, request: RoundRequest, workshop: Workshop, slot: Worktree, hooks: Hooks) -> RoundResult: ...


class ThisMachine:
    is_remote = False
    seats = 3

    def serving(self, workshop: Workshop, record: NightRecord, purse: Wallet) -> AbstractContextManager[object]:
        return nullcontext()

    def play(self, request: RoundRequest, workshop: Workshop, slot: Worktree, hooks: Hooks) -> RoundResult:
        (workshop.runs / request.run_id / TICKET).unlink(missing_ok=True)  # a worker that still has it has lost it
        return play(request, workshop, slot, hooks)
