"""Each time that a run's nodes ran, from the end of its journal."""

import os
from pathlib import Path

from msgspec import Struct

from nightrail.core import events as ev
from nightrail.core.graph import Graph
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.engine.checks import log_name
from nightrail.engine.nodes import UNANSWERED
from nightrail.journal.home import workspace_folder
from nightrail.journal.reader import last_events
from nightrail.journal.state import RunState

TAIL_BYTES = 4 << 20
MOST_ATTEMPTS = 500
MOST_TEXT_BYTES = 400_000


class Attempt(Struct, rename="camel"):
    seq: int
    node: str
    iteration: int
    started_at: int
    status: str = "running"  # or done, pass, fail, error, skipped, excused, parked, or void if it does not count
    evidence: str = ""
    score: float | None = None
    gaps: tuple[str, ...] = ()
    agent: str | None = None
    duration_ms: int = 0
    cached: bool = False
    paths: tuple[str, ...] = ()
    usage: Usage = NO_USAGE


class Texts(Struct):
    prompt: str
    reply: str
    output: str  # its end, if it is long


class History:
    def __init__(self, journal: Path, alive: bool) -> None:
        self._calls_folder = journal.with_name("calls")
        self.attempts: list[Attempt] = []
        self._open: dict[str, Attempt] = {}
        self._usage: dict[int, dict[int, Usage]] = {}  # by attempt, then by call
        self._ends: dict[int, ev.NodeEnded] = {}
        for event in last_events(journal, TAIL_BYTES):
            self._apply(event)
        if not alive:
            self._cut_off()
        del self.attempts[:-MOST_ATTEMPTS]
        for attempt in self.attempts:
            attempt.usage = sum(self._usage.get(attempt.seq, {}).values(), NO_USAGE)

    def _apply(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.NodeStarted():
                self._open[event.node] = self._begin(event)
                self._open[event.node].agent = event.agent
            case ev.CallUsage() | ev.CallFailed() if event.node in self._open:
                self._usage.setdefault(self._open[event.node].seq, {})[event.call] = event.usage
            case ev.NodeSkipped():
                attempt = self._begin(event)
                attempt.status, attempt.evidence = "excused" if event.excused else "skipped", event.reason
            case ev.NodeEnded():
                self._end(self._open.pop(event.node) if event.node in self._open else self._begin(event), event)
            case ev.RunResumed():
                self._cut_off()

    def _begin(self, event: ev.NodeStarted | ev.NodeSkipped | ev.NodeEnded) -> Attempt:
        self.attempts.append(Attempt(event.seq, event.node, event.iteration, event.ts))
        return self.attempts[-1]

    def _end(self, attempt: Attempt, event: ev.NodeEnded) -> None:
        self._ends[attempt.seq], verdict = event, event.verdict
        attempt.status = "void" if event.void else verdict.status if verdict else "done"
        attempt.status = "parked" if event.void == UNANSWERED else attempt.status
        attempt.evidence = (event.void or (verdict.evidence if verdict else event.note))[:2000]
        attempt.score, attempt.gaps = (verdict.score, verdict.gaps) if verdict else (None, ())
        attempt.agent, attempt.duration_ms, attempt.cached = event.agent, event.duration_ms, event.cached
        attempt.paths = event.paths[:100]
        if event.call:
            self._usage.setdefault(attempt.seq, {})[event.call] = event.usage

    def _cut_off(self) -> None:
        while self._open:
            attempt = self._open.popitem()[1]
            attempt.status, attempt.evidence = "void", "it was cut off"

    def texts(self, seq: int, check_log: Path | None = None) -> Texts | None:
        if all(attempt.seq != seq for attempt in self.attempts):
            return None
        end, call = self._ends.get(seq), max(self._usage.get(seq, [0]))
        log = Path(end.log) if end and end.log else check_log or self._calls_folder / f"{call}.log"
        return Texts(_end_of(self._calls_folder / str(call) / "prompt"), end.reply if end else "", _end_of(log))


def running_check_log(state: RunState, run_folder: Path, seq: int) -> Path | None:
    """The journal names a check's log only when it ends."""
    for started in state.running.values():
        if started.seq == seq and started.role == "tester":
            step = Graph.of(state.loop)[started.node]
            folder = run_folder if step.node.hidden else workspace_folder(Path(state.started.root)) / "logs"
            return folder / log_name(state.assignment.item, step, state.tree)
    return None


def _end_of(path: Path) -> str:
    if path.is_symlink() or not path.is_file():  # an agent can write in its call's folder
        return ""
    with path.open("rb") as file:
        skipped = file.seek(max(0, file.seek(0, os.SEEK_END) - MOST_TEXT_BYTES))
        return (f"[{skipped:,} bytes left out]\n" if skipped else "") + file.read(MOST_TEXT_BYTES).decode(
            errors="replace"
        )
