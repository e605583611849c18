"""One attempt by a program: run it, follow its output, and decide how it ended."""

import codecs
import errno
import os
import time
from abc import ABC, abstractmethod
from pathlib import Path

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.reply_text import bounded, printable
from nightrail.core.errors import Fault
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit, supervise

LINGER_SECONDS = 3.0  # how long a program may go on after it has given its result
STOPPED = Fault("stopped", "the call was stopped")
_TAIL = 2000
_MOST_DENIALS = 20


def timed_out(request: Request) -> Fault:
    return Fault("timeout", f"the agent did not finish in {request.timeout or 0:g} s")


def utf8_decoder() -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder("utf-8")(errors="replace")


class Call(ABC):
    """A subclass builds the command, and tells what the output means through the methods in the middle."""

    name: str
    idle_seconds = 20 * 60.0  # twice the longest command that claude will wait for

    def __init__(self, request: Request, watch: Watch) -> None:
        self.request = request
        self.watch = watch
        self.env = {**os.environ, **request.agent.env, **request.env}
        self.usage = NO_USAGE
        self.session: object = None
        self.stderr = ""  # its tail
        self.exit: Exit | None = None
        self._denied: list[str] = []
        self._result: str | Fault | None = None
        self._result_at: float | None = None
        self._lingered = False
        self._abandoned: Fault | None = None
        self._suspected: Fault | None = None
        self._started = time.monotonic()
        self._idle = (request.agent.idle_timeout_ms or self.idle_seconds * 1000) / 1000

    @abstractmethod
    def argv(self) -> list[str]: ...

    @abstractmethod
    def stdin(self) -> Path | None: ...

    @abstractmethod
    def read(self, text: str) -> None:
        """Take more of stdout."""

    def poll(self) -> None:  # noqa: B027
        """Look at the files that the program writes. Called while it runs, and once after."""

    @abstractmethod
    def conclude(self, exit: Exit) -> None:
        """The program has ended: make what can be made of that."""

    @abstractmethod
    def unexplained(self, code: int) -> Fault:
        """The fault of a program that exited with no result."""

    def jail(self) -> Jail | None:
        return self.request.jail

    def read_stderr(self, text: str) -> None:
        self.stderr = (self.stderr + text)[-_TAIL:]
        self.say(text)

    def wrapping_up(self) -> bool:
        """True for the moment in which a stop would waste a model call that is already paid for."""
        return False

    def too_long(self) -> Fault:
        return Fault("config", f"the command line of {self.name} is too long. Shorten its `env` or `raw` flags")

    def say(self, text: str) -> None:
        if text:
            self.watch.output(printable(text))

    def spend(self, total: Usage) -> None:
        if total != self.usage:
            self.usage = total
            self.watch.spent(total)

    def deny(self, what: str) -> None:
        line = one_line(what)
        if line not in self._denied and len(self._denied) < _MOST_DENIALS:
            self._denied.append(line)

    def settle(self, result: str | Fault | None) -> None:
        """Record the program's own last word, or with None that it has gone back to work."""
        self._result, self._suspected = result, None
        self._result_at = None if result is None else time.monotonic()

    def suspect(self, fault: Fault) -> None:
        """Record an error that may be only the program's way to say that we interrupted it."""
        self._suspected, self._result_at = fault, time.monotonic()

    def abandon(self, fault: Fault) -> None:
        """End the program now, whatever it goes on to say."""
        self._abandoned = self._abandoned or fault

    def run(self) -> Reply:
        try:
            outcome = self._outcome(self.execute())
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            outcome = self.too_long()
        denied = tuple(self._denied)
        if isinstance(outcome, str):
            return Reply(text=bounded(outcome).strip(), usage=self.usage, denied=denied, session=self.session)
        fault = Fault(outcome.kind, printable(outcome.message), outcome.resets_at)
        return Reply(fault=fault, usage=self.usage, denied=denied, session=self.session)

    def execute(self) -> Exit:
        out, err = utf8_decoder(), utf8_decoder()
        timeout = self.request.timeout
        if timeout is not None and self.exit:
            timeout = max(timeout - (time.monotonic() - self._started), 0.001)
        argv, jail = self.argv(), self.jail()
        self.exit = supervise(
            argv,
            cwd=self.request.cwd,
            env=self.env,
            stdin=self.stdin(),
            on_stdout=lambda data: self.read(out.decode(data)),
            on_stderr=lambda data: self.read_stderr(err.decode(data)),
            timeout=timeout,
            idle_timeout=self._idle,
            stopped=self._must_end,
            jail=jail,
        )
        self.read(out.decode(b"", final=True))
        self.poll()
        self.conclude(self.exit)
        return self.exit

    def _must_end(self) -> bool:
        self.poll()
        self._lingered = self._result_at is not None and time.monotonic() - self._result_at > LINGER_SECONDS
        return bool(self._abandoned) or self._lingered or (self.watch.stopped() and not self.wrapping_up())

    def _outcome(self, exit: Exit) -> str | Fault:
        if self._abandoned:
            return self._abandoned
        if self._result is not None:
            return self._result
        if self._suspected and (exit.ended_by == "exit" or self._lingered):
            return self._suspected
        match exit.ended_by:
            case "stopped":
                return STOPPED
            case "timeout":
                return timed_out(self.request)
            case "idle":
                cure = "If that is normal, raise the agent's idle_timeout_ms"
                return Fault("transient", f"{self.name} printed nothing for {self._idle:g} s. {cure}")
        return self.unexplained(exit.code)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(printable(text[: width * 4]).split())
    return line if len(line) <= width else line[: width - 3] + "..."
