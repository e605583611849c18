"""The coordinator's side of each remote round: who may play it, what comes back, and what that has cost."""

import os
import re
import threading
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from nightrail.backlog.record import NightRecord
from nightrail.backlog.rounds import RoundRequest
from nightrail.cluster import packs
from nightrail.cluster.censor import Censor, Leak
from nightrail.cluster.errands import errand_for, lease_of
from nightrail.cluster.messages import Begin, Errand, Receipt, Report
from nightrail.cluster.replica import Replica, Ticket
from nightrail.core import events as ev
from nightrail.core.budget import USEFUL_SHARE_USD
from nightrail.core.errors import NightrailError
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.engine.context import Hooks
from nightrail.engine.pinned import Pinned, redacted
from nightrail.engine.session import config_paths, header
from nightrail.engine.wallet import Wallet
from nightrail.journal.reader import decode_lines
from nightrail.workspace.store import Store

ROUND = "a round"  # to a wallet, it is one call of one agent
FOUND_FAULTY = ("rail", "error")  # ends that are the work's fault. With any other, it is kept


class Sitting(Struct):
    """A round that this night is waiting for, and the share of the budget that is held for it."""

    request: RoundRequest
    project: Loop | None  # where the request has an item's own loop
    hooks: Hooks
    wallet: Wallet
    censor: Censor
    wake: Callable[[], object]
    share: float = 0  # until a worker has the round
    used: Usage = NO_USAGE
    ended: ev.RunEnded | None = None

    @property
    def left(self) -> float:
        return max(0, self.share - self.used.dollars)

    def top_up(self) -> None:
        if self.left < USEFUL_SHARE_USD:
            self.share, self.used = self.wallet.take_anew(0, ROUND, self.used), NO_USAGE


class Case:
    """One round. Its methods hold its lock, since calls about it come on other threads than its shift's."""

    def __init__(self, item: str, replica: Replica, store: Store, record: NightRecord, purse: Wallet) -> None:
        self.item, self.replica, self.record, self.purse = item, replica, record, purse
        self.store, self.lock = store, threading.RLock()
        self.sitting: Sitting | None = None
        self._mirror = record.mirror_for(item, running=replica.state.spend.open.values() if replica.state else ())

    def open(self, request: RoundRequest) -> Ticket:
        """The round's ticket, which is new unless the round is with the workers already."""
        with self.lock:
            replica, root = self.replica, self.store.root
            if not replica.ticket:
                started = header(root, redacted(request.loop), request.origin, request.run_id)
                started = replace(started, kind="round", tree=request.tree, assignment=request.assignment)
                replica.issue(Ticket(f"{request.run_id}-{os.urandom(4).hex()}", started))
                env = {name: agent.env for name, agent in request.loop.agents.items()}
                Pinned(env, config_paths(root, request.origin), self.store.excludes, None).save(replica.folder)
            assert replica.ticket
            if replica.ticket.lease:
                self.place(replica.ticket.worker)
            return replica.ticket

    def begin(self, begin: Begin) -> Errand | None:
        """From here on, no earlier attempt is heard."""
        with self.lock:
            replica, ticket, sitting = self.replica, self.replica.ticket, self.sitting
            if not (sitting and ticket and ticket.workflow == begin.workflow and ticket.attempt <= begin.attempt):
                return None
            started = replace(ticket.started, loop=redacted(sitting.request.loop))
            replica.issue(Ticket(ticket.workflow, started, begin.attempt, lease_of(begin), begin.worker, ticket.late))
            self.place(begin.worker)
            if ticket.lease not in ("", lease_of(begin)):
                self._alert(
                    "worker-lost", f"{ticket.worker} fell silent, and {begin.worker} goes on from its last report"
                )
            sitting.top_up()
            errand = partial(errand_for, begin, sitting.request, replica.events(), self.store, sitting.censor)
            try:
                return errand(
                    sitting.hooks, project=sitting.project, night=self.record.folder.name, allowance=sitting.left
                )
            except NightrailError as error:
                self.close(Ending("rail" if isinstance(error, Leak) else "config", f"for {begin.worker}: {error}"))
                return None

    def hear(self, report: Report) -> Receipt:
        with self.lock:
            replica, ticket = self.replica, self.replica.ticket
            if not (ticket and ticket.lease == report.lease):
                self._count_late(report)
                return Receipt(lost=True)
            try:
                ended = self._take_in(report, ticket)
            except NightrailError as error:
                report, ended = replace(report, last=True, fault=("error", f"its report is unsound: {error}")), None
            if report.last:
                replica.issue(replace(ticket, lease=""))
                self._count_late(report)
                if report.fault:
                    self.close(Ending(report.fault[0], f"on {report.worker}: {report.fault[1]}"))
                elif ended and ended.cause != "signal":  # a worker that is shut down leaves its round to the next
                    self.close(None)
            if not (sitting := self.sitting):
                return Receipt(open_paths=ticket.started.assignment.granted)
            if not report.last:
                sitting.top_up()
            spent, paths = sitting.wallet.exhausted() is not None, tuple(sitting.hooks.still_granted())
            return Receipt(spent=spent, left=sitting.left, open_paths=paths)

    def close(self, ending: Ending | None) -> None:
        """Take the round back from the workers, and end its journal if an `ending` is given."""
        with self.lock:
            replica = self.replica
            if ending:
                if not replica.state:
                    replica.append(replica.started)
                blamed = [ev.Failure("worker", ending.reason, ending.cause)] * (ending.cause in FOUND_FAULTY)
                replica.end(ending, *blamed)
            replica.issue(None)
            if self.sitting:
                self.sitting.ended = replica.state.ended if replica.state else None
                self.sitting.wake()

    def abort(self, ending: Ending) -> None:
        """Overrule a worker that called the work verified."""
        with self.lock:
            state = self.replica.state
            assert state and state.ended
            tree, paths = state.ended.tree, self.store.paths(state.base, state.ended.tree)
            dropped = ev.Dropped(reason="the run was aborted", kept=tree, against=state.base, paths=paths)
            self._show(self.replica.append(*ending.abort_events(state.iteration), dropped))
            self.close(ending)

    def _take_in(self, report: Report, ticket: Ticket) -> ev.RunEnded | None:
        replica = self.replica
        for stretch in report.stretches:
            events = [self._localised(each, ticket) for each in decode_lines(stretch.journal) if each.seq > replica.seq]
            if [each.seq for each in events] != list(range(replica.seq + 1, replica.seq + 1 + len(events))):
                raise NightrailError("events are missing")
            if trees := packs.trees_in(stretch.journal):
                packs.unpack(self.store.git, stretch.snapshots)
                base = replica.state.base if replica.state else ticket.started.tree
                self.store.git.run("rev-list", "--objects", "--quiet", *trees, f"^{base}", "--")  # all of it came
            before = replica.state.spend.total if replica.state else NO_USAGE
            self._show(replica.extend(events))
            self._charge(replica.state.spend.total.beyond(before) if replica.state else NO_USAGE)
        state = replica.state
        return state.ended if state and state.assignment.lease == report.lease else None

    def _localised(self, event: ev.AnyEvent, ticket: Ticket) -> ev.AnyEvent:
        """Nothing that a worker says may name a file of this machine, or pass to git as an option."""
        trees = (getattr(event, name, None) for name in packs.TREE_FIELDS)
        if not all(re.fullmatch("[0-9a-f]{40}", each) for each in trees if isinstance(each, str)):
            raise NightrailError("a tree's id is none")
        if isinstance(event, ev.RunStarted):
            keep = {name: getattr(event, name) for name in ("seq", "ts", "sandboxed")}
            assignment = replace(event.assignment, item=self.item)
            return replace(ticket.started, **keep, assignment=assignment)
        if not (self.replica.state or event.seq > 1):
            raise NightrailError("it does not begin")
        if isinstance(event, ev.RunResumed):
            return replace(event, loop=ticket.started.loop, assignment=replace(event.assignment, item=self.item))
        return replace(event, log=None) if isinstance(event, ev.NodeEnded) else event

    def _show(self, events: Iterable[ev.AnyEvent]) -> None:
        for event in events:
            self._mirror(event)

    def _count_late(self, report: Report) -> None:
        for call in self.replica.count_late(report):
            self.record.mirror_for(self.item)(call)
            self._charge(call.usage)

    def _charge(self, usage: Usage) -> None:
        if sitting := self.sitting:
            sitting.used += usage
            sitting.wallet.record(0, sitting.used)
        else:
            self.purse.charge(usage)

    def place(self, worker: str) -> None:
        if any(each.item == self.item and each.worker != worker for each in [*self.record.state.open_rounds.values()]):
            self.record.emit(ev.RoundPlaced(item=self.item, worker=worker))

    def _alert(self, code: str, message: str) -> None:
        self.record.emit(ev.Alert(code=code, severity="info", message=message, item=self.item))
