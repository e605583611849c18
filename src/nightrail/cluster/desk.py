"""A night's remote rounds: sending each out with a share of the budget, and answering its worker's calls."""

import os
import threading
from collections.abc import Callable
from weakref import WeakValueDictionary

from msgspec.structs import replace

from nightrail.backlog.record import NightRecord
from nightrail.backlog.rounds import RoundRequest, RoundResult, result_of
from nightrail.cluster.case import ROUND, Case, Sitting
from nightrail.cluster.censor import Censor, refuse_filtered
from nightrail.cluster.inspection import objection
from nightrail.cluster.messages import Begin, Errand, Job, Receipt, Report
from nightrail.cluster.replica import Replica
from nightrail.core.errors import ConfigError
from nightrail.engine.context import Hooks
from nightrail.engine.pinned import redacted
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import TICKET, make_private
from nightrail.journal.lock import at_work
from nightrail.workspace.files import replace_with

RECENT_LANDMARKS = 100

# Given a round's case and its job, returns once the workers are done with it.
Dispatch = Callable[[Case, Job, threading.Event], None]


class Desk:
    def __init__(self, workshop: Workshop, record: NightRecord, purse: Wallet) -> None:
        self.workshop, self.store, self.record, self.purse = workshop, workshop.store, record, purse
        name = self.store.folder.parent / "desk"
        if not name.exists():  # it outlives the night, so that calls wait for the next
            replace_with(name, f"nightrail-desk-{os.urandom(8).hex()}".encode())
        self.queue = name.read_text()
        assert self.store.repository
        git, tips = self.store.repository.git, ("HEAD", f"refs/heads/{workshop.loop.backlog.branch}")
        # A shallow clone has no root commit, and a clone that is far behind has no recent one.
        asked = [("--max-parents=0", "-10", "HEAD"), *((f"-{RECENT_LANDMARKS}", tip) for tip in tips)]
        self._landmarks = {commit for words in asked for commit in git.line("rev-list", *words, "--").split()}
        if any(len(commit) != len(record.state.started.tree) for commit in self._landmarks):
            raise ConfigError("workers cannot take a SHA-256 repository. Leave out --temporal")
        refuse_filtered(self.store, git.line("rev-parse", f"{tips[1]}^{{tree}}"), record.state.started.tree)
        self._censor = Censor(self.store, workshop.loop, record.state.started.tree)
        self._cases: WeakValueDictionary[str, Case] = WeakValueDictionary()
        self._lock = threading.Lock()
        # What an earlier coordinator left with the workers.
        self.inherited = [case for path in workshop.runs.glob(f"*/{TICKET}") if (case := self._case(path.parent.name))]

    def _case(self, run_id: str, item: str | None = None) -> Case | None:
        with self._lock:
            if not (case := self._cases.get(run_id)):
                replica = Replica(self.workshop.runs / run_id)
                if replica.state or replica.ticket:
                    item = item or replica.started.assignment.item
                if item:
                    case = self._cases[run_id] = Case(item, replica, self.store, self.record, self.purse)
            return case

    def answer(self, message: Begin | Report) -> Errand | Receipt | None:
        case = self._case(message.run_id)
        if isinstance(message, Begin):
            return case.begin(message) if case else None
        return case.hear(message) if case else Receipt(lost=True)

    def play(self, request: RoundRequest, workshop: Workshop, hooks: Hooks, dispatch: Dispatch) -> RoundResult:
        case = self._case(request.run_id, request.assignment.item)
        assert case
        replica = case.replica
        project = None if workshop is self.workshop else self.workshop.loop
        self._censor = censor = Censor(self.store, request.loop, request.tree, self._censor)
        job = Job(self.queue, request.run_id, (request.head, *self._landmarks), self.store.prefix)
        with at_work(make_private(replica.folder)):
            while not _is_over(case, request):
                woken, wallet = threading.Event(), Wallet(request.loop.rails, replica.spent, self.purse)
                # It waits until there is money, or none at all: its checks are free, and may be all that it needs.
                wallet.take(0, ROUND, lambda: 1, lambda: hooks.stop.reason is not None)
                wallet.hold(0, 0)  # in the queue it holds none, as a round in the only seat may be waiting for that
                with case.lock:
                    case.sitting = sitting = Sitting(request, project, hooks, wallet, censor, woken.set)
                    inherited = replica.ticket is not None
                    if not _is_over(case, request):
                        case.open(request)
                try:
                    dispatch(case, job, woken)
                finally:
                    with case.lock:
                        case.sitting = None
                        wallet.settle(0, ROUND, sitting.used, finished=True)
                if inherited and sitting.ended and sitting.ended.cause == "verified":
                    continue  # perhaps under a config that has changed since
                if sitting.ended and sitting.ended.cause != "night_budget":
                    break
                if sitting.ended and (ending := wallet.exhausted()):  # or else its worker could get no more for now
                    case.close(ending)
                    break
            return self._judged(case, request)

    def _judged(self, case: Case, request: RoundRequest) -> RoundResult:
        state = case.replica.state
        assert state and state.ended
        if state.assignment.worker:
            case.place(state.assignment.worker)
        if state.ended.cause == "verified" and (ending := objection(state, request, self.store)):
            ending = ending._replace(reason=f"{ending.reason}, though {state.assignment.worker} called it verified")
            case.abort(ending) if ending.abort_code else case.close(ending)
        result = result_of(state)
        ended = replace(result.ended, files=self.store.paths(result.base, result.ended.tree))
        if ended.cause in ("auth", "config", "usage_limit") and not ended.reason.startswith(("on ", "for ")):
            ended = replace(ended, reason=f"on {state.assignment.worker}: {ended.reason}")
        return replace(result, ended=ended)


def _is_over(case: Case, request: RoundRequest) -> bool:
    """Whether it has ended, as it may have while its coordinator was down, and leaves nothing for a worker to do."""
    with case.lock:
        state = case.replica.state
        if case.replica.ticket or not (state and state.ended):
            return False
        return state.given == redacted(request.loop) if state.ended.cause == "verified" else not result_of(state).kept
