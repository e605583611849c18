"""The parent of one supervised command: a small process that leaves no descendant running.

It runs in a bare interpreter, as process 1 when there is a sandbox, and can import nothing of nightrail.
Its standard streams are a socket to the runner. A byte from there means "interrupt the command"; the end of
input, which the runner's death also brings, means "kill everything". It answers with `started PID` and then
`ended CODE`, or with `failed ERRNO`.
"""

import errno
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    import signal
    from collections.abc import Iterator
else:
    # Importing the modules that wrap these would double the time that every command waits to start.
    import _signal as signal
    import posix as os

RUNNER = 0
PR_SET_CHILD_SUBREAPER = 36
# Columns of /proc/PID/stat, counted from the one after the program's name.
STATE, PARENT, GROUP, IGNORED_SIGNALS = 0, 1, 2, 30


def main(
    argv: list[bytes], env: dict[bytes, bytes], cwd: bytes, streams: list[int], marker: str, import_path: list[str]
) -> None:
    """`marker` names a variable in `env` by which to find descendants, where the system cannot hand us orphans."""
    sys.path[:] = import_path if marker else sys.path
    owns_namespace = os.getpid() == 1
    if not marker and not owns_namespace:
        adopt_orphans()
    os.chdir(cwd)
    child_ended = watch_signals()
    try:
        command = start(argv, env, streams)
    except OSError as error:
        report(f"failed {error.errno}")
        return
    report(f"started {command}")
    code = None
    try:
        code = attend(command, child_ended, has_proc=not marker)
    finally:
        if marker:
            kill_marked(command, marker)
        elif not owns_namespace:  # the kernel empties a namespace when its first process ends
            kill_children()
    report(f"ended {-signal.SIGKILL if code is None else code}")


def report(line: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.write(RUNNER, f"{line}\n".encode())
    except OSError:
        pass  # The runner is dead, and the cleaning up is still to do.


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent ends, wherever it moved its session."""
    try:
        from _ctypes import call_function, dlopen, dlsym  # type: ignore[attr-defined,unused-ignore]
    except ImportError:  # Those names are private, but save 5 ms.
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    else:
        call_function(dlsym(dlopen(None), "prctl"), (PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))  # type: ignore[arg-type]


def watch_signals() -> int:
    """Give a descriptor that is readable when a child ends. Only the runner may end the reaper."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})
    return readable


def start(argv: list[bytes], env: dict[bytes, bytes], streams: list[int]) -> int:
    failure, failure_writer = os.pipe()  # closed unwritten by a successful exec
    command = os.fork()
    if command == 0:
        try:
            isolate(streams)
            execute(argv, env)
        except OSError as error:
            os.write(failure_writer, b"%d" % (error.errno or errno.EINVAL))
        finally:
            os._exit(126)
    os.close(failure_writer)
    if number := os.read(failure, 16):
        os.waitpid(command, 0)
        raise OSError(int(number), "exec failed")
    return command


def isolate(streams: list[int]) -> None:
    """Leave the command nothing of the runner's: no terminal, descriptor, or ignored or blocked signal."""
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for stream in set(streams):
        os.close(stream)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def execute(argv: list[bytes], env: dict[bytes, bytes]) -> None:
    """Like execvpe, which `posix` lacks."""
    program = argv[0]
    folders = env.get(b"PATH", b"/usr/bin:/bin").split(b":")
    failure = OSError(errno.ENOENT, "not found")
    for path in [program] if b"/" in program else [(folder or b".") + b"/" + program for folder in folders]:
        if os.access(path, os.F_OK):
            try:
                os.execve(path, argv, env)
            except (PermissionError, FileNotFoundError) as error:
                failure = error
    raise failure


def attend(command: int, child_ended: int, has_proc: bool) -> int | None:
    """Wait for the command's exit code, or for the order to kill it."""
    code = None
    interrupted = False
    while True:
        code = reap().get(command, code)
        # A launcher dies of SIGINT at once, while the program that it started is still writing its last words.
        if code is not None and not (interrupted and is_winding_down(command, has_proc)):
            return code
        ready = select.select([RUNNER, child_ended], [], [], None if code is None else 0.02)[0]
        if child_ended in ready:
            os.read(child_ended, 4096)
        if RUNNER in ready:
            if not os.read(RUNNER, 1):
                return code
            interrupted = True
            send(-command, signal.SIGINT)


def reap() -> dict[int, int]:
    """The exit codes of the children that have ended."""
    codes = {}
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        pass
    return codes


def is_winding_down(group: int, has_proc: bool) -> bool:
    """Whether a process of the group may yet act on SIGINT. A shell's background jobs ignore it."""
    if not has_proc:
        return send(-group, 0)
    return any(
        int(stat[GROUP]) == group and stat[STATE] != b"Z" and not int(stat[IGNORED_SIGNALS]) >> (signal.SIGINT - 1) & 1
        for _, stat in processes()
    )


def send(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def processes() -> "Iterator[tuple[int, list[bytes]]]":
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                yield int(name), file.read().rpartition(b")")[2].split()
        except OSError:
            continue


def kill_children() -> None:
    """Kill a generation at a time: each death hands us the next. An unreaped child's id cannot be reused."""
    while has_children():
        children = [pid for pid, stat in processes() if int(stat[PARENT]) == os.getpid()]
        killed = [pid for pid in children if send(pid, signal.SIGKILL)]
        if not killed:
            return  # What is left belongs to another user.
        for pid in killed:
            os.waitpid(pid, 0)


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def kill_marked(command: int, marker: str) -> None:
    """Kill the command's group, all that carry the marker, and their descendants."""
    import contextlib

    import psutil

    reaper = psutil.Process()
    while True:
        family = set(reaper.children(recursive=True))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.create_time() >= reaper.create_time() and marker in process.environ():
                    family.update([process, *process.children(recursive=True)])
        send(-command, signal.SIGKILL)
        killed = [process for process in family if send(process.pid, signal.SIGKILL)]
        reap()
        if not killed:
            return
