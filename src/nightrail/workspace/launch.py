"""The runner's side of a reaper: start a command under one, and give it orders."""

import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from nightrail.core.errors import NightrailError
from nightrail.workspace.jail import Jail

CAN_ADOPT_ORPHANS = sys.platform == "linux"

# The reaper's code and orders come over the socket: a jail may not show nightrail's files, and Python would
# alter an environment that it inherited.
BOOTSTRAP_MARK = "exec(code);main(*orders);posix._exit(0)"  # by which a process can know a reaper above it
_BOOTSTRAP = "import marshal,posix,sys;code,orders=marshal.loads(sys.stdin.buffer.read({size}));" + BOOTSTRAP_MARK
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # some builds of Python cannot start without them


class ExecError(OSError):
    """The system refused to run the command."""


class Reaper:
    """A running command and all its descendants. Whoever starts one must call `finish`."""

    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Sequence[int], jail: Jail | None
    ) -> None:
        self._jailed = jail is not None
        self._heard = b""
        orders = _orders(argv, jail.inside(cwd) if jail else cwd, env, streams)
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        launcher = [python, "-I", "-S", "-c", _BOOTSTRAP.format(size=len(orders))]
        if jail:
            from nightrail.workspace.sandbox import bwrap_argv

            launcher = [*bwrap_argv(jail, env), *launcher]
        self._line, far_end = socket.socketpair()
        with far_end:
            try:
                self._process = subprocess.Popen(
                    launcher,
                    stdin=far_end.fileno(),
                    stdout=far_end.fileno(),
                    stderr=far_end.fileno(),
                    pass_fds=streams,
                    env={name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
                    start_new_session=True,  # out of reach of Ctrl-C, and of a kill of the runner's group
                )
            except BaseException:
                self._line.close()
                raise
        try:
            self._await_start(orders, argv[0])
        except BaseException:
            self.finish()
            raise

    def fileno(self) -> int:
        return self._line.fileno()

    def listen(self) -> bool:
        """Take in the reaper's next words. False once it has gone."""
        try:
            words = self._line.recv(4096)
        except ConnectionResetError:
            return False
        self._heard += words
        return bool(words)

    def interrupt(self) -> None:
        self._tell(b"!")

    def finish(self) -> int:
        """Kill whatever still runs, wait until it is dead, and give the command's exit code."""
        with self._line:
            with suppress(OSError):
                self._line.shutdown(socket.SHUT_WR)
            self._process.send_signal(signal.SIGCONT)  # a stopped reaper would never hear
            while self.listen():
                pass
        self._process.wait()
        if (code := self._reported(b"ended")) is not None:
            return code
        # The reaper itself was killed. A jail dies with it; without one, only the command's group can be found.
        if not self._jailed and (command := self._reported(b"started")):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(command, signal.SIGKILL)
        return -signal.SIGKILL

    def _await_start(self, orders: bytes, program: str) -> None:
        self._tell(orders)
        while self._reported(b"started") is None:
            if self.listen():
                continue
            if number := self._reported(b"failed"):
                raise ExecError(number, os.strerror(number), program)
            said = self._heard.decode(errors="replace").strip() or "it ended without a word"
            if self._jailed:
                raise NightrailError(
                    f"The sandbox for {program} could not be set up: {said}\n"
                    "Check the paths in sandbox.writable, or set sandbox.mode to off."
                )
            raise NightrailError(f"The process that supervises {program} could not start: {said}")

    def _tell(self, message: bytes) -> None:
        with suppress(OSError):  # `listen` finds out why it has gone
            self._line.sendall(message)

    def _reported(self, event: bytes) -> int | None:
        for line in self._heard.split(b"\n")[:-1]:
            word, _, number = line.partition(b" ")
            if word == event and number.removeprefix(b"-").isdigit():
                return int(number)
        return None


def _orders(argv: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Sequence[int]) -> bytes:
    """The reaper's code, with the arguments of its `main`."""
    if not argv or not argv[0]:
        raise ValueError("the command is empty")
    if any("\0" in text for text in (*argv, *env, *env.values())):
        raise ValueError("embedded null byte in the command or its environment")
    if any(not name or "=" in name for name in env):
        raise ValueError("illegal environment variable name")
    marker = "" if CAN_ADOPT_ORPHANS else f"NIGHTRAIL_FAMILY_{os.urandom(8).hex()}"
    variables = {**env, "PWD": str(cwd), **({marker: "1"} if marker else {})}
    arguments = (
        [os.fsencode(word) for word in argv],
        {os.fsencode(name): os.fsencode(value) for name, value in variables.items()},
        os.fsencode(cwd),
        list(streams),
        marker,
        [folder for folder in map(str, sys.path) if os.path.isabs(folder)],
    )
    return marshal.dumps((_reaper_code(), arguments))


@cache
def _reaper_code() -> CodeType | None:
    return SourceFileLoader("reaper", str(Path(__file__).with_name("reaper.py"))).get_code("reaper")
