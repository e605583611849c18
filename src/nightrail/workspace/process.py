"""Run a command to its end, streaming its output, and leave none of its descendants behind."""

import errno
import fcntl
import os
import resource
import selectors
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nightrail.core.errors import NightrailError
from nightrail.workspace.clock import AwakeClock
from nightrail.workspace.jail import Jail
from nightrail.workspace.launch import ExecError, Reaper

Ending = Literal["exit", "timeout", "idle", "stopped"]
Sink = Callable[[bytes], None]

POLL_SECONDS = 0.05
CHUNK_BYTES = 1 << 16
LARGEST_PIPE_BYTES = 1 << 20
OPEN_FILES = 4096


class Exit(Struct, frozen=True):
    code: int  # negative for a signal; 127 when the program is missing, 126 when it cannot be run
    ended_by: Ending


def supervise(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: Path | None = None,
    on_stdout: Sink,
    on_stderr: Sink | None = None,
    timeout: float | None = None,
    idle_timeout: float | None = None,
    stopped: Callable[[], bool] = lambda: False,
    grace: float = 2.0,
    jail: Jail | None = None,
) -> Exit:
    """Block until the command and all its descendants are dead. Callbacks run in the calling thread.

    The command gets exactly `env`, plus PWD. With no `on_stderr`, both streams go to `on_stdout` in the order
    written. To end it early, its process group gets SIGINT and then `grace` seconds for its last output.

    Raises OSError(E2BIG) when `argv` is too long, ValueError when it holds a NUL, and NightrailError when the
    jail cannot be set up.
    """
    if not cwd.is_dir():
        raise NightrailError(f"Cannot run a command in {cwd}: there is no such folder.")
    _allow_open_files()
    with ExitStack() as ours:
        sinks: dict[int, Sink] = {}
        with ExitStack() as theirs:
            streams = [theirs.enter_context(open(stdin or os.devnull, "rb", buffering=0)).fileno()]
            for sink in [on_stdout] if on_stderr is None else [on_stdout, on_stderr]:
                reader, writer = os.pipe()
                ours.callback(os.close, reader)
                theirs.callback(os.close, writer)
                os.set_blocking(reader, False)
                if stdin and stdin.stat().st_size > CHUNK_BYTES // 2:
                    _widen(reader)
                sinks[reader] = sink
                streams.append(writer)
            try:
                reaper = Reaper(argv, cwd.absolute(), env, [*streams[:2], streams[-1]], jail)
            except ExecError as error:
                return _not_started(error, on_stdout if on_stderr is None else on_stderr)
        try:
            ended_by = _follow(reaper, sinks, timeout, idle_timeout, stopped, grace)
        finally:
            code = reaper.finish()
        for reader, sink in sinks.items():
            # One read takes all that a pipe holds, and never waits for an outsider who was handed its other end.
            _relay(reader, sink, LARGEST_PIPE_BYTES)
    return Exit(code, ended_by)


def _allow_open_files() -> None:
    """A round holds about eight, and macOS starts with a limit of 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))


def _widen(pipe: int) -> None:
    """A CLI may echo a long prompt, and Node drops at exit whatever did not fit into the pipe."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, LARGEST_PIPE_BYTES)


def _not_started(error: ExecError, complain: Sink) -> Exit:
    """Answer as a shell would."""
    if error.errno == errno.E2BIG:
        raise error
    missing = error.errno == errno.ENOENT
    complain(os.fsencode(f"{error.filename}: {'command not found' if missing else error.strerror}\n"))
    return Exit(127 if missing else 126, "exit")


def _follow(
    reaper: Reaper,
    sinks: Mapping[int, Sink],
    timeout: float | None,
    idle_timeout: float | None,
    stopped: Callable[[], bool],
    grace: float,
) -> Ending:
    """Relay output until the reaper has gone, or the grace after an interrupt is over."""
    clock = AwakeClock()
    ending: Ending = "exit"
    last_output = next_poll = kill_at = 0.0
    with selectors.DefaultSelector() as selector:
        for source in (*sinks, reaper.fileno()):
            selector.register(source, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select(max(0.0, next_poll - clock.elapsed())):
                if key.fd not in sinks:
                    if not reaper.listen():
                        return ending
                elif _relay(key.fd, sinks[key.fd], CHUNK_BYTES):
                    last_output = clock.elapsed()
                else:
                    selector.unregister(key.fd)
            now = clock.elapsed()
            if now < next_poll:
                continue
            next_poll = now + POLL_SECONDS
            if ending != "exit":
                if now >= kill_at:
                    return ending
                continue
            if stopped():
                ending = "stopped"
            elif timeout is not None and now >= timeout:
                ending = "timeout"
            elif idle_timeout is not None and now - last_output >= idle_timeout:
                ending = "idle"
            else:
                continue
            kill_at = now + grace
            reaper.interrupt()


def _relay(reader: int, sink: Sink, size: int) -> bool:
    """Pass on what is waiting in the pipe. False when there was nothing."""
    chunk = b""
    with suppress(BlockingIOError):
        chunk = os.read(reader, size)
    if chunk:
        sink(chunk)
    return bool(chunk)
