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
from nightrail.backlog.shift import Shift, Yard
from nightrail.core.errors import NightrailError
from nightrail.core.events import Alert, Progress, RoundEnded, RoundStarted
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
    shift: Shift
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
        redos = [turn.shift.item.redos for turn in self.turns.values()]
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
        shift = Shift(self.yard, item, number, self.pool[slot], hooks)

        def work() -> None:
            try:
                self._finished.put((slot, shift.work()))
            except Exception as error:
                self._finished.put((slot, error))

        self.turns[slot] = Turn(shift, number, threading.Thread(target=work, name=item.id))
        self.turns[slot].thread.start()

    def _wait(self) -> None:
        with suppress(Empty):
            self._conclude(*self._finished.get(timeout=POLL_SECONDS))
        if time.monotonic() - self._reported >= self.limits.report_seconds:
            self.report()

    def _conclude(self, slot: int, conclusion: Conclusion | Exception) -> None:
        turn = self.turns.pop(slot)
        shift, started, keeper = turn.shift, self.record.state.open_rounds[turn.number], self.yard.keeper
        if isinstance(conclusion, NightrailError | OSError):
            # The item stays as a crash would leave it, and is released as the night ends.
            shift.closing, conclusion = (
                Ending("error", str(conclusion)),
                Conclusion("discarded", str(conclusion), kept=True),
            )
        elif isinstance(conclusion, Exception):
            raise conclusion
        ended = shift.result and shift.result.ended
        if ended and ended.cause == "error":
            remove(self.pool.forget(slot))  # it holds something that cannot be snapshotted
        for event in conclusion.events:
            self.record.emit(event)
        self.record.emit(
            RoundEnded(
                round=started.round,
                item=started.item,
                outcome=conclusion.outcome,
                title=started.title,
                run_id=started.run_id,
                slot=slot,
                began=started.ts,
                reason=conclusion.reason.partition("\n")[0],
                commit=conclusion.commit,
                abort_code=ended.abort_code if ended else None,
                kept=conclusion.kept,
                worker=started.worker,
            )
        )
        if shift.checked_out:
            self._unlanded.add(shift.item.seq)
        if shift.set_aside:
            self._set_aside.add(shift.item.seq)
            self.record.emit(
                Alert(code="item-set-aside", severity="warning", message=conclusion.reason, item=started.item)
            )
        if alike := keeper.failing_alike:
            shift.closing = Ending("stall", f"{', '.join(alike)} failed in the same way, so the fault is not theirs")
        if shift.closing and not self.closing:
            self.closing = shift.closing
            if self.closing.cause not in ("signal", "night_budget"):
                self.record.alert("night-stopped", "critical", f"the night stops: {self.closing.reason}")

    def report(self) -> None:
        self._reported, state = time.monotonic(), self.record.state
        outcomes = [each.outcome for each in state.rounds if not each.kept or each.outcome == "blocked"]
        counts = {outcome: outcomes.count(outcome) for outcome in ("committed", "discarded", "blocked")}
        self.record.emit(Progress(**counts, ready=self.items.counts().get("ready", 0), usage=state.spend.total))
