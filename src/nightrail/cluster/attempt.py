"""A worker's one attempt at a round: playing it, and gathering what the coordinator must be told."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from nightrail.backlog.rounds import RoundRequest, play
from nightrail.cluster import packs
from nightrail.cluster.allowance import Allowance
from nightrail.cluster.calls import Calls
from nightrail.cluster.censor import Censor, Leak
from nightrail.cluster.clone import Clone
from nightrail.cluster.messages import Errand, Receipt, Report, Stretch
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.events import AnyEvent, Cause, Dropped, FolderChanged, NodeEnded, RunResumed, RunStarted
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks, Stop, approve_all
from nightrail.engine.pinned import Pinned, with_env
from nightrail.engine.recovery import cut_off_calls
from nightrail.engine.session import config_paths
from nightrail.journal.encoding import encode
from nightrail.journal.home import JOURNAL, make_private
from nightrail.journal.reader import Reader, decode_lines
from nightrail.journal.state import RunState
from nightrail.workspace.files import remove, replace_with

OWED = "owed.json"  # in an attempt's folder, until the server has its last report
REPORT_SECONDS, PATIENCE_SECONDS = 1, 30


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
        self._purse, self._open_paths = Allowance(errand.allowance), errand.open_paths
        self._finished_in_report = 0
        self._state: RunState | None = None
        self._censor: Censor | None = None
        self._fault: tuple[Cause, str] | None = None
        self._lock = threading.Lock()
        self._calls = Calls(self.lease)
        self._unsent: list[AnyEvent] = []
        self._unanswered: list[Stretch] = []
        self._known_trees = {errand.request.tree, *packs.trees_in(errand.journal)}

    def play(self, seat: int) -> None:
        errand, clone, slot = self.errand, self.clone, self.clone.pool[seat]
        hooks = Hooks(
            approve=approve_all if errand.approve_all else None,
            on_state=self._see,
            on_event=self._hear,
            stop=self.stop,
            purse=self._purse,
            still_granted=lambda: self._open_paths,
            deadline=errand.deadline,
        )
        try:
            request = self._request()
            self._censor = clone.censor = Censor(clone.store, request.loop, clone.receive(errand), clone.censor)
            workshop = clone.workshop_for(errand, request, slot, hooks)
            if isinstance(workshop, Ending):  # no item could be played here
                self._give_up(Ending("worker", workshop.reason))
                return
            self._restore_journal(request)
            ended = play(request, workshop, slot, hooks).ended
            self.ending = Ending(ended.cause, ended.reason)
        except (NightrailError, OSError) as error:
            is_the_items = self._censor or errand.project  # or else the worker lacks what every item needs
            self._give_up(Ending("config" if is_the_items else "worker", str(error)))
        if self.ending.cause == "error":
            remove(clone.pool.forget(seat))  # it holds something that cannot be snapshotted

    def _give_up(self, ending: Ending) -> None:
        if not self.stop.reason:
            self.ending = ending
            self._fault = ending.cause, self._censor.blanked(ending.reason) if self._censor else ending.reason

    def _request(self) -> RoundRequest:
        """The request as this machine would have made it."""
        request, root, withheld = self.errand.request, self.clone.store.root, self.errand.withheld
        for name, keys in withheld.items():
            for key in (key for key, needed in keys.items() if needed and key not in os.environ):
                raise ConfigError(
                    f'the value of {key} in the `env` of agent "{name}" is not committed, so it was not sent. '
                    "Commit it, or set that variable for the worker"
                )
        env = {
            name: agent.env | {key: os.environ[key] for key in withheld[name] if key in os.environ}
            for name, agent in request.loop.agents.items()
        }
        config = request.origin.config and os.path.normpath(root / request.origin.config)
        guarded = tuple(os.path.normpath(root / each) for each in request.origin.guarded)
        origin = replace(request.origin, config=config, guarded=guarded)
        return replace(request, run_id=self.lease, loop=with_env(request.loop, env), origin=origin)

    def _restore_journal(self, request: RoundRequest) -> None:
        """A login that this worker lacks is taken out, or its agent would seem redefined and be called again."""
        if not self.errand.journal:
            return
        lacking = {(name, key) for name, keys in self.errand.withheld.items() for key in keys if key not in os.environ}
        lines = []
        for event in decode_lines(self.errand.journal):
            if isinstance(event, RunStarted | RunResumed):
                env = {
                    name: {key: "" for key in agent.env if (name, key) not in lacking}
                    for name, agent in event.loop.agents.items()
                }
                event = replace(event, loop=with_env(event.loop, env))
            lines.append(encode(event) + b"\n")
        replace_with(self.folder / JOURNAL, b"".join(lines))
        store = self.clone.store
        Pinned({}, config_paths(store.root, request.origin), store.excludes, None).save(self.folder)

    def _see(self, state: RunState) -> None:
        self._state = state

    def _hear(self, event: AnyEvent) -> None:
        event = self._without_by_products(event)
        with self._lock:
            self._unsent.append(event)
            self._calls.apply(event)
            self._purse.unreported += isinstance(event, NodeEnded) and event.call is not None

    def _without_by_products(self, event: AnyEvent) -> AnyEvent:
        """What checks leave in the worktree stays on this machine. It is no work, and may be made of ignored files."""
        if isinstance(event, FolderChanged) and self._state:
            return replace(event, tree=self._state.tree)
        if isinstance(event, Dropped):
            paths = () if event.by_product else event.paths
            return replace(event, kept=self.clone.store.overlay(event.against, event.kept, paths))
        return event

    @property
    def should_report(self) -> bool:
        purse, quiet = self._purse, time.monotonic() - self._purse.heard
        is_due = quiet > REPORT_SECONDS
        return (is_due or bool(purse.unreported)) if purse.wants_word else (is_due and bool(self._unsent))

    def is_forsaken(self) -> bool:
        """Whether it has nothing to do but wait for a coordinator that does not answer."""
        return self._purse.waited > PATIENCE_SECONDS and not (self._state and self._state.spend.open)

    def report(self, *, last: bool = False) -> Report:
        with self._lock:
            events, self._unsent, calls = self._unsent, [], list(self._calls.values())
            self._finished_in_report = self._purse.unreported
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
            return
        with self._lock:
            self._purse.unreported -= self._finished_in_report
        self._purse.renew(receipt, sum(call.usage.dollars for call in report.calls))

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
