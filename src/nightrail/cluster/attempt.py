"""A worker's one attempt at a round: playing it, and gathering what the coordinator must be told."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from nightrail.backlog.rounds import RoundRequest, play
from nightrail.cluster import packs
from nightrail.cluster.calls import Calls
from nightrail.cluster.censor import Censor, Leak
from nightrail.cluster.clone import Clone
from nightrail.cluster.messages import Errand, Receipt, Report, Stretch
from nightrail.core.errors import NightrailError
from nightrail.core.events import AnyEvent, Cause
from nightrail.core.router import Ending
from nightrail.core.usage import Usage
from nightrail.engine.context import Hooks, Stop, approve_all
from nightrail.engine.pinned import Pinned, with_env
from nightrail.engine.recovery import cut_off_calls
from nightrail.engine.session import config_paths
from nightrail.engine.wallet import purse_of
from nightrail.journal.home import JOURNAL, make_private
from nightrail.journal.reader import Reader
from nightrail.workspace.files import remove, replace_with

OWED = "owed.json"  # in an attempt's folder, until the server has its last report


class Owed(Struct):
    desk: str
    report: Report
    format: int = 1


class Attempt:
    def __init__(self, errand: Errand, desk: str, clone: Clone, stop: Stop) -> None:
        self.errand, self.clone, self.stop = errand, clone, stop
        assignment = errand.request.assignment
        assert assignment.lease and assignment.worker
        self.lease, self.ending = assignment.lease, Ending("signal", "it did not begin")
        self.folder = make_private(clone.area / "runs" / self.lease)
        self._report = Report(errand.request.run_id, self.lease, assignment.worker, [])
        replace_with(self.folder / OWED, json.encode(Owed(desk, self._report)))
        self._purse, self._open_paths = purse_of(errand.allowance or 1), errand.open_paths
        if errand.allowance <= 0:
            self._empty_purse()
        self._censor: Censor | None = None
        self._fault: tuple[Cause, str] | None = None
        self._lock = threading.Lock()
        self._calls = Calls(self.lease)
        self._unsent: list[AnyEvent] = []
        self._unanswered: list[Stretch] = []
        self._known_trees = {errand.request.tree, *packs.trees_in(errand.journal)}

    def play(self, seat: int) -> None:
        errand, clone = self.errand, self.clone
        request, slot = self._request(), clone.pool[seat]
        hooks = Hooks(
            approve=approve_all if errand.approve_all else None,
            on_event=self._hear,
            stop=self.stop,
            purse=self._purse,
            still_granted=lambda: self._open_paths,
            deadline=errand.deadline,
        )
        try:
            ready = clone.workshop_for(errand, request, clone.receive(errand), slot, hooks)
            if isinstance(ready, Ending):
                self.ending = ready
                self._fault = None if ready.cause == "signal" else ("auth", ready.reason)
                return
            workshop, self._censor = ready
            if errand.journal:
                replace_with(self.folder / JOURNAL, errand.journal)
                Pinned({}, config_paths(clone.store.root, request.origin), workshop.store.excludes, None).save(
                    self.folder
                )
            ended = play(request, workshop, slot, hooks).ended
            self.ending = Ending(ended.cause, ended.reason)
        except (NightrailError, OSError) as error:
            if not self.stop.reason:
                self.ending = Ending("config", self._censor.blanked(str(error)) if self._censor else str(error))
                self._fault = self._fault or ("config", self.ending.reason)
        if self.ending.cause == "error":
            remove(clone.pool.forget(seat))  # it holds something that cannot be snapshotted

    def _request(self) -> RoundRequest:
        """The request as this machine would have made it."""
        request, root, withheld = self.errand.request, self.clone.store.root, self.errand.withheld
        env = {
            name: agent.env | {key: os.environ[key] for key in withheld[name] if key in os.environ}
            for name, agent in request.loop.agents.items()
        }
        config = request.origin.config and os.path.normpath(root / request.origin.config)
        guarded = tuple(os.path.normpath(root / each) for each in request.origin.guarded)
        origin = replace(request.origin, config=config, guarded=guarded)
        return replace(request, run_id=self.lease, loop=with_env(request.loop, env), origin=origin)

    def _hear(self, event: AnyEvent) -> None:
        with self._lock:
            self._unsent.append(event)
            self._calls.apply(event)

    @property
    def has_news(self) -> bool:
        return bool(self._unsent)

    def report(self, *, last: bool = False) -> Report:
        with self._lock:
            events, self._unsent, calls = self._unsent, [], list(self._calls.values())
        if events and self._censor and not self._fault:
            try:
                journal = self._censor.journal(events)
                trees = packs.trees_in(journal) - self._known_trees
                snapshots = self._censor.snapshots(trees, self._known_trees) if trees else b""
                self._unanswered.append(Stretch(journal, snapshots))
                self._known_trees |= trees
            except NightrailError as error:
                self._fault = "rail" if isinstance(error, Leak) else "error", f"{error}. It is kept in {self.folder}"
                self.stop(str(error))
        fault = self._fault if last else None
        return replace(self._report, calls=calls, stretches=list(self._unanswered), last=last, fault=fault)

    def heed(self, report: Report, receipt: Receipt) -> None:
        del self._unanswered[: len(report.stretches)]
        self._open_paths = receipt.open_paths
        if receipt.lost:
            self.stop("the round has passed to another attempt")
        elif receipt.spent:
            self._empty_purse()

    def _empty_purse(self) -> None:
        self._purse.charge(Usage(cost_usd=max(self.errand.allowance, 1)))

    @property
    def is_concluded(self) -> bool:
        """Whether its last report settles the round. If not, Temporal is to give it to the next worker."""
        return self._fault is not None or self.ending.cause != "signal"


def unreported(home: Path) -> Iterator[tuple[Path, Owed]]:
    """What the attempts that died with an earlier worker had spent."""
    for path in home.glob(f"projects/*/runs/*/{OWED}"):
        owed, journal = json.decode(path.read_bytes(), type=Owed), path.with_name(JOURNAL)
        calls = Calls(owed.report.lease)
        if journal.exists() and (events := list(Reader(journal).events())):
            for event in (*events, *cut_off_calls(Reader(journal).fold(), path.parent)):
                calls.apply(event)
        yield path, replace(owed, report=replace(owed.report, calls=list(calls.values()), last=True))
