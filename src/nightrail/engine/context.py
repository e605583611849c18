"""What every part of the engine shares during one run."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, NamedTuple

from nightrail.agents.base import Adapter
from nightrail.core.events import Alert, AnyEvent
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.clock import AwakeClock
from nightrail.workspace.store import Store


class Approval(NamedTuple):
    """What a person is asked to approve."""

    node: str
    question: str
    tree: str
    files: tuple[str, ...]
    diff: str
    outputs: Mapping[str, str]  # the replies and verdicts of the nodes before it
    flags: tuple[str, ...]  # text in the work that reads like instructions
    expired: Callable[[], bool]  # true once an answer would come too late


# True approves. False rejects, and so does text, which is the feedback. None parks the run.
Approver = Callable[[Approval], bool | str | None]


class Stop:
    """Asks a run to end cleanly. Safe to call from a signal handler or another thread."""

    reason: str | None = None

    def __call__(self, reason: str = "stopped by the caller") -> None:
        self.reason = reason


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """How the caller takes part in a run."""

    adapters: Mapping[str, Adapter] = field(default_factory=dict)
    approve: Approver | None = None
    on_state: Callable[[RunState], None] | None = None  # given the live state, once, to read as the run goes
    on_event: Callable[[AnyEvent], None] | None = None
    on_output: Callable[[str, str], None] | None = None  # a node's id, and more of its output
    stop: Stop = field(default_factory=Stop)
    backoff: tuple[float, ...] = (1, 4)  # seconds before each retry


class Run:
    def __init__(self, loop: Loop, state: RunState, journal: Journal, store: Store, hooks: Hooks) -> None:
        self.loop, self.state, self.store, self.hooks = loop, state, store, hooks
        self.graph = Graph.of(loop)
        self.folder: Path = journal.path.parent
        self.logs = store.folder.parent / "logs"  # the only state that agents may read
        self.logs.mkdir(exist_ok=True)
        self.ending: Ending | None = None
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()  # work for the scheduler's thread
        self._journal = journal
        self._lock = threading.RLock()
        self._calls = state.spend.last_call
        self._clock, self._wall_before, self._wall_excused = AwakeClock(), state.wall_seconds, 0.0

    def emit(self, event: AnyEvent) -> None:
        with self._lock:
            if self._journal.mend():
                self.alert("state-tampered", "critical", "something else wrote to the journal; that was undone")
            event = self._journal.append(event)
            self.state.apply(event)
            if self.hooks.on_event:
                self.hooks.on_event(event)

    def alert(self, code: str, severity: Literal["info", "warning", "critical"], message: str) -> None:
        self.emit(Alert(code=code, severity=severity, message=message))

    def halt(self, ending: Ending) -> None:
        """End the run, once its nodes have stopped. The first reason holds, unless a later one is an abort."""
        with self._lock:
            if self.ending is None or (ending.abort_code and not self.ending.abort_code):
                self.ending = ending
        self.inbox.put(lambda: None)

    def next_call(self) -> int:
        with self._lock:
            self._calls += 1
            return self._calls

    @property
    def wall_seconds(self) -> float:
        return self._wall_before + self._clock.elapsed() - self._wall_excused

    def excuse_wall(self, seconds: float) -> None:
        self._wall_excused += seconds

    @property
    def wall_left(self) -> float | None:
        minutes = self.loop.rails.max_wall_minutes
        return None if minutes is None else minutes * 60 - self.wall_seconds
