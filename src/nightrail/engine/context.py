"""What every part of the engine shares during one run."""

import threading
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, NamedTuple

from msgspec import Struct, field

from nightrail.agents.base import Adapter
from nightrail.core.events import Alert, AnyEvent
from nightrail.core.graph import Graph, Step
from nightrail.core.loop import Loop
from nightrail.core.plan import spliced
from nightrail.core.router import Ending
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.clock import AwakeClock

BACKOFF_SECONDS = (1, 4)  # before each retry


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
    plan: str = ""  # if a generated graph is what is to be approved, `tree` with that graph added as a file

    @property
    def subject(self) -> str:
        """What an answer holds for."""
        return self.plan or self.tree


# True approves. False rejects, and so does text, which is the feedback. None parks the run.
Approver = Callable[[Approval], bool | str | None]


def approve_all(_: Approval) -> bool:
    """The one approver that can be sent to another machine."""
    return True


class Stop:
    """Asks a run to end cleanly. Safe to call from a signal handler or another thread."""

    def __init__(self, outer: "Stop | None" = None) -> None:
        self._outer = outer
        self._reason: str | None = None

    def __call__(self, reason: str = "stopped by the caller") -> None:
        self._reason = self._reason or reason

    @property
    def reason(self) -> str | None:
        return self._reason or (self._outer.reason if self._outer else None)


class Hooks(Struct, frozen=True, kw_only=True):
    """How the caller takes part in a run."""

    adapters: Mapping[str, Adapter] = field(default_factory=dict)
    approve: Approver | None = None
    on_state: Callable[[RunState], None] | None = None  # given the live state, once, to read as the run goes
    on_event: Callable[[AnyEvent], None] | None = None
    on_output: Callable[[str, str], None] | None = None  # a node's id, and more of its output
    stop: Stop = field(default_factory=Stop)
    backoff: tuple[float, ...] = BACKOFF_SECONDS
    purse: Wallet | None = None  # a budget that the run shares with others
    still_granted: Callable[[], Collection[str]] = tuple  # the paths whose grants are valid at this moment
    deadline: float | None = None  # epoch seconds at which the caller will stop the run


class Recorder:
    """Appends an event, folds it into the state, and tells the caller. Threads may share one."""

    def __init__(self, state: RunState, journal: Journal, hooks: Hooks) -> None:
        self.state, self.hooks, self._journal = state, hooks, journal
        self.folder: Path = journal.path.parent
        self._lock = threading.RLock()
        if hooks.on_state:
            hooks.on_state(state)

    def announce(self) -> None:
        """The first event was written before there was a state to fold it into."""
        if self.hooks.on_event:
            self.hooks.on_event(self.state.started)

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


class Run(Recorder):
    def __init__(self, loop: Loop, state: RunState, journal: Journal, workshop: Workshop, hooks: Hooks) -> None:
        super().__init__(state, journal, hooks)
        self.workshop, self.store, self.logs = workshop, workshop.store, workshop.logs
        self.given = self.loop = loop  # unlike the state's, these hold the values of each agent's `env`
        self.graph = Graph.of(loop)
        self.ending: Ending | None = None
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()  # work for the scheduler's thread
        self._calls = state.spend.last_call
        self._clock, self._wall_before, self._wall_excused = AwakeClock(), state.wall_seconds, 0.0

    def reshape(self) -> None:
        """Bring the loop and the graph up to the state's plan and escalations. Only while no node is running."""
        state = self.state
        self.loop = spliced(self.given, state.adopted)
        self.graph = Graph.of(self.loop).escalated(self.loop, state.assignment.failed_attempts, state.escalations)

    def halt(self, ending: Ending) -> None:
        """End the run, once its nodes have stopped. The first reason holds, unless a later one is an abort."""
        with self._lock:
            if self.ending is None or (ending.abort_code and not self.ending.abort_code):
                self.ending = ending
        self.inbox.put(lambda: None)

    def must_stop(self, cancel: threading.Event) -> bool:
        return cancel.is_set() or self.hooks.stop.reason is not None

    def variables(self, step: Step) -> dict[str, str]:
        item = self.state.assignment.item
        return {"NIGHTRAIL_NODE": step.id, "NIGHTRAIL_ITERATION": str(self.state.iteration)} | (
            {"NIGHTRAIL_ITEM": item} if item else {}
        )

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
