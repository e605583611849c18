import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from workspace.jailed import need_sandbox

from nightrail.core.errors import NightrailError
from nightrail.workspace import launch
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit, supervise

ENV = {"PATH": os.environ["PATH"]}
FOR_EVER = 600  # far past every wait here: a test that sits it out has failed
PYTHON = [sys.executable, "-I", "-S", "-c"]

# Leaves its session, its parent and its environment behind, and holds a lock on `held` for as long as it lives.
DAEMON = f"""
import fcntl, os, sys
lock = os.open("held", os.O_RDWR | os.O_CREAT)
fcntl.flock(lock, fcntl.LOCK_EX)
os.set_inheritable(lock, True)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.execve("/bin/sleep", ["sleep", "{FOR_EVER}"], os.environ if sys.argv[1:] else {{}})
    os._exit(0)
os.wait()
"""

LAST_WORDS = f"""
import time
try:
    print("ready", flush=True)
    time.sleep({FOR_EVER})
except KeyboardInterrupt:
    time.sleep(0.2)
    print("cost: 7")
"""


class Command:
    def __init__(self, folder, jail):
        self.folder, self.jail = folder, jail
        self.output = bytearray()

    def run(self, argv, **options):
        argv = ["sh", "-c", argv] if isinstance(argv, str) else argv
        defaults = {"cwd": self.folder, "env": ENV, "on_stdout": self.output.extend, "jail": self.jail}
        return supervise(argv, **defaults | options)

    def is_ready(self):
        return b"ready" in self.output

    def script(self, text):
        (self.folder / "script.py").write_text(text)
        return f"'{sys.executable}' -I -S script.py"

    def daemon_lives(self):
        with open(self.folder / "held") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.01)


@pytest.fixture(params=["bare", "jailed"])
def command(request, tmp_path):
    if request.param == "bare":
        return Command(tmp_path, None)
    need_sandbox()
    return Command(tmp_path, Jail(project=tmp_path, folder=tmp_path))


@pytest.fixture
def cannot_adopt(monkeypatch, tmp_path):
    """A command supervised as on macOS."""
    monkeypatch.setattr(launch, "CAN_ADOPT_ORPHANS", False)
    return Command(tmp_path, None)


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or a child subreaper")


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("exit 137", 137), ("kill -9 $$", -9), ("kill 0", -15)])
def test_the_code_tells_an_exit_from_a_signal(command, script, code):
    assert command.run(script) == Exit(code, "exit")


def test_streams_are_merged_in_order_or_kept_apart(command):
    script = "echo 1; echo 2 >&2; echo 3"
    command.run(script)
    out, err = bytearray(), bytearray()
    command.run(script, on_stdout=out.extend, on_stderr=err.extend)
    assert (command.output, out, err) == (b"1\n2\n3\n", b"1\n3\n", b"2\n")


def test_input_comes_from_the_file_or_is_empty(command):
    data = bytes(range(256)) * 8000
    (command.folder / "input").write_bytes(data)
    command.run("cat")
    command.run("cat", stdin=command.folder / "input")
    assert command.output == data


@pytest.mark.parametrize(
    ("program", "code", "reason"),
    [("absent", 127, "command not found"), ("./plain", 126, "Permission denied"), ("./junk", 126, "Exec format error")],
)
def test_a_program_that_cannot_start_is_answered_as_by_a_shell(command, program, code, reason):
    (command.folder / "plain").touch()
    (command.folder / "junk").touch(0o755)
    errors = bytearray()
    assert command.run([program], on_stderr=errors.extend) == Exit(code, "exit")
    assert (errors.decode(), command.output) == (f"{program}: {reason}\n", b"")


def test_the_program_is_found_on_the_given_path(command):
    (command.folder / "tool").write_text("#!/bin/sh\nexit 5\n")
    (command.folder / "tool").chmod(0o755)
    assert command.run(["tool"], env={"PATH": f"/nowhere:{command.folder}"}).code == 5


def test_a_long_argument_arrives_whole_and_too_long_a_one_raises(command):
    command.run(["printf", "%s%s%s", *["é" * 50_000] * 3])
    assert command.output.decode() == "é" * 150_000
    with pytest.raises(OSError, match="too long") as raised:
        command.run(["true", "x" * 4_000_000])
    assert raised.value.errno == errno.E2BIG


@pytest.mark.parametrize(
    ("argv", "env"), [(["echo", "a\0b"], ENV), ([], ENV), (["true"], {"A": "\0"}), (["true"], {"A=B": ""})]
)
def test_what_exec_cannot_carry_is_refused(command, argv, env):
    with pytest.raises(ValueError, match=r"null|empty|name"):
        command.run(argv, env=env)


def test_a_missing_folder_is_named(command):
    with pytest.raises(NightrailError, match="gone"):
        command.run("true", cwd=command.folder / "gone")


@linux_only
def test_the_environment_is_exactly_the_given_one_with_pwd(command):
    command.run(["/usr/bin/env"], env={"odd.name": "a b", "LANG": "C", "PWD": "/stale"})
    assert sorted(command.output.decode().splitlines()) == ["LANG=C", f"PWD={command.folder}", "odd.name=a b"]


@linux_only
def test_no_signal_state_descriptor_or_terminal_is_inherited(command):
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with open(os.devnull) as lock:
            os.set_inheritable(lock.fileno(), True)
            command.run(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
            command.run("ls /proc/$$/fd; true")
    finally:
        signal.signal(signal.SIGHUP, previous)
    _, blocked, _, ignored, *descriptors = command.output.decode().split()
    usable = sum(1 << number - 1 for number in signal.valid_signals())  # libc keeps two to itself, and make ignores one
    assert (int(blocked, 16) & usable, int(ignored, 16) & usable, descriptors) == (0, 0, ["0", "1", "2"])
    assert command.run([*PYTHON, "import os; assert os.getsid(0) == os.getpid()"]).code == 0


def test_the_runner_leaks_no_descriptor(command):
    before = psutil.Process().num_fds()
    command.run("true", on_stderr=print)
    command.run(["absent"])
    assert psutil.Process().num_fds() <= before


def test_a_timeout_ends_a_flood(command):
    assert command.run("yes", on_stdout=len, timeout=0.2).ended_by == "timeout"


def test_a_stop_is_heard_under_a_flood(command):
    answers = iter([False, False, False, True])
    assert command.run("yes", on_stdout=len, stopped=answers.__next__).ended_by == "stopped"


def test_silence_ends_a_command(command):
    assert command.run(f"exec >&- 2>&-; sleep {FOR_EVER}", idle_timeout=0.1).ended_by == "idle"


def test_output_keeps_a_command_from_being_idle(command):
    assert command.run("yes >&2", on_stderr=len, idle_timeout=1, timeout=1.3).ended_by == "timeout"


def test_an_interrupted_command_has_its_last_words(command):
    assert command.run([*PYTHON, LAST_WORDS], stopped=command.is_ready, grace=FOR_EVER) == Exit(0, "stopped")
    assert command.output.endswith(b"cost: 7\n")


def test_last_words_are_heard_when_the_launcher_dies_first(command):
    child = [*PYTHON, LAST_WORDS]
    launcher = f"import signal, subprocess; signal.signal(2, signal.SIG_DFL); subprocess.run({child!r})"
    assert command.run([*PYTHON, launcher], stopped=command.is_ready, grace=FOR_EVER) == Exit(-2, "stopped")
    assert command.output.endswith(b"cost: 7\n")


@linux_only
def test_a_scripts_background_job_gets_no_grace(command):
    started = time.monotonic()
    assert command.run("(echo ready; sleep 90) & wait", stopped=command.is_ready, grace=60).ended_by == "stopped"
    assert time.monotonic() - started < 60


def test_a_command_that_ignores_the_interrupt_is_killed(command):
    deaf = f"trap '' INT TERM; echo ready; sleep {FOR_EVER}"
    assert command.run(deaf, stopped=command.is_ready, grace=0.1) == Exit(-9, "stopped")


@linux_only
def test_a_daemon_that_holds_the_pipe_dies_when_the_command_exits(command):
    assert command.run(f"{command.script(DAEMON)}; echo last") == Exit(0, "exit")
    assert command.output == b"last\n"
    assert not command.daemon_lives()


@linux_only
def test_a_daemon_dies_when_the_command_is_stopped(command):
    script = f"{command.script(DAEMON)}; echo ready; sleep {FOR_EVER}"
    assert command.run(script, stopped=lambda: command.is_ready() and command.daemon_lives()).ended_by == "stopped"
    assert not command.daemon_lives()


@linux_only
def test_a_callbacks_exception_is_raised_after_the_cleaning_up(command):
    with pytest.raises(ZeroDivisionError):
        command.run(f"{command.script(DAEMON)}; echo ready; sleep {FOR_EVER}", on_stdout=lambda _: 1 / 0)
    assert not command.daemon_lives()


@linux_only
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_outlives_a_killed_runner(command, kill):
    script = f"{command.script(DAEMON)}; echo ready; sleep {FOR_EVER}"
    runner = f"""
import os, pathlib
from nightrail.workspace.process import Jail, supervise
here = pathlib.Path.cwd()
jail = Jail(project=here, folder=here) if {bool(command.jail)} else None
supervise(["sh", "-c", {script!r}], cwd=here, env={ENV!r}, on_stdout=lambda data: os.write(1, data), jail=jail)
"""
    argv = [sys.executable, "-c", runner]
    with subprocess.Popen(argv, cwd=command.folder, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            assert command.daemon_lives()
        finally:
            kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not command.daemon_lives())


def test_the_command_dies_with_a_killed_reaper(command):
    holder = "import fcntl, time; f = open('held', 'w'); fcntl.flock(f, 2); print('ready', flush=True); time.sleep(90)"
    others = psutil.Process().children()

    def kill_reaper(_):
        for reaper in set(psutil.Process().children()) - set(others):
            with suppress(psutil.NoSuchProcess):
                reaper.kill()

    assert command.run([*PYTHON, holder], on_stdout=kill_reaper).code == -9
    wait_until(lambda: not command.daemon_lives())


def test_commands_in_other_threads_are_left_alone(command):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(command.run, "echo ready; until [ -f go ]; do sleep .02; done", timeout=60)
        wait_until(command.is_ready)
        quick = list(pool.map(command.run, [f"sleep {FOR_EVER} & exit {code}" for code in range(4)]))
        (command.folder / "go").touch()
    assert [done.code for done in quick] == [0, 1, 2, 3]
    assert waiting.result() == Exit(0, "exit")


def test_without_a_subreaper_a_daemon_is_found_by_its_marker(cannot_adopt):
    script = f"{cannot_adopt.script(DAEMON)} keep-environment; exit 4"
    assert cannot_adopt.run(script) == Exit(4, "exit")
    wait_until(lambda: not cannot_adopt.daemon_lives())


def test_without_a_subreaper_last_words_are_heard(cannot_adopt):
    assert cannot_adopt.run([*PYTHON, LAST_WORDS], stopped=cannot_adopt.is_ready, grace=60) == Exit(0, "stopped")
    assert cannot_adopt.output.endswith(b"cost: 7\n")
