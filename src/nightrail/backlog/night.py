"""A night: rounds, several at a time, until nothing is ready or there is cause to stop."""

import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nightrail.backlog.items import Item
from nightrail.backlog.keeper import Conclusion
from nightrail.backlog.record import NightRecord
from nightrail.backlog.shift import shift
from nightrail.backlog.yard import Yard
from nightrail.core.errors import NightrailError
from nightrail.core.events import Alert, Progress, RoundStarted
from nightrail.core.router import Ending
from nightrail.journal.home import STOP
from nightrail.workspace.files import remove
from nightrail.workspace.pool import Pool

MOST_JOBS = 64
POLL_SECONDS = 0.2
REPORT_SECONDS = 1800


class Limits(NamedTuple):
    jobs: int | None = None  # or as many as the crew has seats
    rounds: int | None = None
    report_seconds: float = REPORT_SECONDS


class Turn(Struct):
    item: Item
    number: int
    thread: threading.Thread


class Night:
    def __init__(self, yard: Yard, record: NightRecord, pool: Pool, limits: Limits) -> None:
        self.yard, self.record, self.pool, self.limits = yard, record, pool, limits
        self.items, self.hooks = yard.keeper.items, record.hooks
        self.purse = yard.purse
        self.turns: dict[int, Turn] = {}  # by slot
        self.closing: Ending | None = None  # why no further round starts
        self._finished: SimpleQueue[tuple[int, Conclusion | Exception]] = SimpleQueue()
        self._unlanded: set[int] = set()  # verified items that wait for the branch to be free
        self._set_aside: set[int] = set()  # items whose agent cannot run tonight
        self._begun = 0
        self._reported = time.monotonic()

    @property
    def jobs(self) -> int:
        return self.limits.jobs or min(self.yard.crew.seats, MOST_JOBS)

    def work(self) -> Ending | None:
        """Returns why it stopped short, if it did."""
        try:
            while self._fill():
                self._wait()
        except BaseException:
            self.hooks.stop("the night's runner failed")
            raise
        finally:
            for turn in self.turns.values():
                turn.thread.join()
        if self._unlanded and not self.closing:
            return Ending("backlog", f"{self.yard.landing.branch.name} is checked out, so verified work waits to land")
        return self.closing

    def _fill(self) -> bool:
        """Start a round in each free slot. Returns whether any is at work."""
        self._look_up()
        while len(self.turns) < self.jobs and not self.closing and (item := self._next()):
            if self._begun == self.limits.rounds:
                self.closing = Ending("backlog", f"it has made the {self._begun} round(s) that it was given")
            elif ending := self.purse.exhausted_for_all():
                self.closing = ending
            else:
                self._start(item)
        return bool(self.turns)

    def _look_up(self) -> None:
        stop, deadline = self.hooks.stop, self.hooks.deadline
        if (self.record.folder / STOP).exists():
            stop("stopped by `nightrail stop`")
        elif deadline and time.time() >= deadline:
            stop(f"it is {time.strftime('%H:%M', time.localtime(deadline))}, the time to stop")
        if stop.reason:
            self.closing = self.closing or Ending("signal", stop.reason)
        if self._unlanded and not self.yard.landing.branch.checked_out_in():
            self._unlanded.clear()

    def _next(self) -> Item | None:
        """Items that lost at landing take turns, and one that has lost twice works alone, so that each gets through."""
        redos = [turn.item.redos for turn in self.turns.values()]
        item = next(iter(self.items.next_up(1, self._unlanded | self._set_aside, fresh_only=any(redos))), None)
        return None if self.turns and item and max(item.redos, *redos) >= 2 else item

    def _start(self, item: Item) -> None:
        slot = min(set(range(MOST_JOBS)) - self.turns.keys())
        with self.items.database.transaction():
            if self.items.where("seq = ?", item.seq)[0].state != "ready":
                return  # a person has just dropped it
            number = self.items.next_round()
            run_id = item.run_id or f"{self.record.folder.name}-r{number}"
            # After a crash, that slot's files are taken for the round's work.
            item = self.items.move(item, "claim", run_id=run_id, slot=None if self.yard.crew.is_remote else slot)
        self._begun += 1
        self.purse.sharers = min(self.jobs, len(self.turns) + 1 + len(self.items.next_up(self.jobs)))
        started = RoundStarted(round=number, item=item.id, title=item.title, run_id=run_id, slot=slot)
        self.record.emit(started)
        hooks = replace(
            self.hooks, purse=self.purse, on_state=None, on_output=None, on_event=self.record.mirror_for(item.id)
        )
        worktree = self.pool[slot]

        def work() -> None:
            try:
                self._finished.put((slot, shift(self.yard, item, number, worktree, hooks)))
            except Exception as error:
                self._finished.put((slot, error))

        self.turns[slot] = Turn(item, number, threading.Thread(target=work, name=item.id))
        self.turns[slot].thread.start()

    def _wait(self) -> None:
        with suppress(Empty):
            self._conclude(*self._finished.get(timeout=POLL_SECONDS))
        if time.monotonic() - self._reported >= self.limits.report_seconds:
            self.report()

    def _conclude(self, slot: int, conclusion: Conclusion | Exception) -> None:
        turn = self.turns.pop(slot)
        if isinstance(conclusion, NightrailError | OSError):
            # The item stays as a crash would leave it, and is released as the night ends.
            conclusion = Conclusion("discarded", str(conclusion), kept=True, closing=Ending("error", str(conclusion)))
        elif isinstance(conclusion, Exception):
            raise conclusion
        if conclusion.ended and conclusion.ended.cause == "error":
            remove(self.pool.forget(slot))  # it holds something that cannot be snapshotted
        self.record.end_round(turn.number, conclusion)
        if conclusion.waits_for == "the branch":
            self._unlanded.add(turn.item.seq)
        elif conclusion.waits_for:
            self._set_aside.add(turn.item.seq)
            alert = Alert(code="item-set-aside", severity="warning", message=conclusion.reason, item=turn.item.id)
            self.record.emit(alert)
        closing = conclusion.closing
        if alike := self.yard.keeper.failing_alike:
            closing = Ending("stall", f"{', '.join(alike)} failed in the same way, so the fault is not theirs")
        if closing and not self.closing:
            self.closing = closing
            if closing.cause not in ("signal", "night_budget"):
                self.record.alert("night-stopped", "critical", f"the night stops: {closing.reason}")

    def report(self) -> None:
        self._reported, state = time.monotonic(), self.record.state
        outcomes = [each.outcome for each in state.rounds if not each.kept or each.outcome == "blocked"]
        counts = {outcome: outcomes.count(outcome) for outcome in ("committed", "discarded", "blocked")}
        self.record.emit(Progress(**counts, ready=self.items.counts().get("ready", 0), usage=state.spend.total))
