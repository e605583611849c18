import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace
from workspace.jailed import need_sandbox

from nightrail.core.errors import ConfigError, NightrailError
from nightrail.workspace import sandbox
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import supervise
from nightrail.workspace.sandbox import refusal_hint, sandbox_fault, use_sandbox


class Machine:
    """A project, a HOME and nightrail's state, all in the temporary folder, which a jail may write to."""

    def __init__(self, top):
        self.top = top
        self.project, self.home = top / "code/my project", top / "home"
        self.state = self.home / ".nightrail"
        self.worktree = self.state / "pool/0"
        put(self.project / "code", self.project / ".git/config", self.state / "journal")
        put(self.worktree / "code", text="worktree")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.jail = Jail(
            project=self.project, folder=self.project, git_dirs=(self.project / ".git",), hidden=(self.state,)
        )

    def change(self, **fields):
        self.jail = replace(self.jail, **fields)

    def run(self, *argv, cwd=None):
        output = bytearray()
        done = supervise(argv, cwd=cwd or self.jail.folder, env=self.env, on_stdout=output.extend, jail=self.jail)
        return done.code, output.decode().strip()

    def can(self, *argv):
        return self.run(*map(str, argv))[0] == 0

    def writable(self, *paths):
        """Those of `paths` that a jailed command can append to or create."""
        script = 'for path; do (echo more >> "$path") 2>/dev/null && echo "$path"; done'
        written = self.run("sh", "-c", script, "sh", *map(str, paths))[1].splitlines()
        return [path for path in paths if str(path) in written]

    def git(self, *args, cwd):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *args], cwd=cwd, env=self.env, check=True, capture_output=True)


def put(*paths, text="original"):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture
def machine():
    need_sandbox()
    with tempfile.TemporaryDirectory(dir="/tmp") as top:  # short enough for a socket's address
        yield Machine(Path(top).resolve())


@pytest.fixture
def in_worktree(machine):
    machine.change(folder=machine.worktree)
    return machine


def test_the_work_and_the_temporary_folder_are_writable_and_shared(machine):
    allowed = [machine.project / "new", machine.top / "scratch"]
    refused = [machine.home / ".profile", ".git/config", ".git/hook", machine.state / "journal"]
    assert machine.writable(*allowed, *refused) == allowed
    assert [path.read_text() for path in allowed] == ["more\n", "more\n"]


def test_another_folder_is_read_only_unless_it_is_tmpdir(machine):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as other:
        assert machine.writable(f"{other}/new") == []
        machine.env["TMPDIR"] = other
        assert machine.writable(f"{other}/new") == [f"{other}/new"]


def test_no_variable_makes_home_writable(machine):
    machine.env |= {"TMPDIR": str(machine.home), "XDG_CACHE_HOME": str(machine.home)}
    assert machine.writable(machine.home / ".profile") == []


@pytest.mark.parametrize("folder", ["project", "worktree"])
def test_read_only_work_can_be_read_but_not_changed(machine, folder):
    machine.change(folder=getattr(machine, folder), read_only=True, writable=(machine.project,))
    assert machine.can("cat", "code")
    assert machine.writable("code", "new", machine.jail.folder / "code") == []


def test_a_fresh_home_gets_caches_but_no_place_for_programs_or_settings(machine):
    put(machine.home / ".cargo/bin/cargo", machine.home / ".gradle/init.gradle", machine.top / "bin/npm")
    put(machine.home / ".cache/pypoetry/virtualenvs/app/python")
    (machine.top / "bin/npm").chmod(0o755)
    machine.env["PATH"] += f":{machine.top}/bin"
    caches = [machine.home / name / "x" for name in (".cache", ".npm/_cacache", ".cargo/registry", ".gradle/caches")]
    others = [".cargo/bin/cargo", ".cargo/config.toml", ".gradle/init.gradle", ".cache/pypoetry/virtualenvs/app/python"]
    assert machine.writable(*caches, *(machine.home / name for name in others)) == caches


def test_a_moved_cache_is_writable_unless_it_is_hidden(machine):
    machine.env |= {"XDG_CACHE_HOME": str(machine.home / "moved"), "GOCACHE": str(machine.state / "go")}
    assert machine.writable(machine.home / "moved/x", machine.state / "go/x") == [machine.home / "moved/x"]


def test_listed_folders_and_files_are_writable_and_missing_ones_are_skipped(machine):
    folder, file, missing = machine.home / ".tool", machine.home / ".tool.json", machine.home / "missing"
    put(folder / "settings", file, machine.project / ".git/hooks/hook")
    machine.change(writable=(folder, file, missing, machine.project / ".git/hooks"), readable=(folder / "settings",))
    tried = [folder / "log", file, folder / "settings", missing, ".git/hooks/hook"]
    assert machine.writable(*tried) == [folder / "log", file]


def test_a_hidden_folder_shows_only_what_is_listed_below_it(machine):
    logs, call = machine.state / "run/logs", machine.state / "run/call"
    put(logs / "log", call / "prompt", machine.state / "run/grants")
    machine.change(readable=(logs,), writable=(call,))
    assert machine.run("find", str(machine.state), "-type", "f")[1].count("\n") == 1
    assert machine.can("cat", logs / "log", call / "prompt")
    assert machine.writable(logs / "log", call / "usage", machine.state / "run/grants") == [call / "usage"]


@pytest.mark.parametrize("folder", ["project", "worktree"])
def test_hidden_tests_cannot_be_read_or_moved_into_view(machine, folder):
    work = getattr(machine, folder)
    put(work / "tests/hidden/test_it.py", work / "tests/answers")
    hidden = (machine.project / "tests/hidden", machine.project / "tests/answers")
    machine.change(folder=work, hidden=hidden)
    assert machine.run("ls", "-A", "tests/hidden") == (0, "")
    assert not machine.can("grep", "-rs", "original", "tests", work / "tests")
    assert not machine.can("mv", "tests", "moved")
    assert machine.writable("tests/test_new.py") == ["tests/test_new.py"]


@pytest.mark.parametrize("name", ["", "home", "code", "code/my project", "code/my project/.git"])
def test_no_folder_above_a_guarded_one_can_be_renamed(machine, name):
    code, output = machine.run("mv", str(machine.top / name), f"{machine.top / name}.moved")
    assert code != 0
    assert "busy" in output


@pytest.mark.parametrize("folder", ["project", "worktree"])
def test_a_link_made_by_one_command_opens_nothing_for_the_next(machine, folder):
    put(machine.home / ".ssh/config")
    machine.change(
        folder=getattr(machine, folder),
        writable=(machine.project / "build", machine.home / ".cache/tool"),
        readable=(machine.project / "NOTES",),
    )
    assert machine.can(
        "sh", "-c", "ln -s ~/.ssh build && ln -s ~/.ssh ~/.cache/tool && ln -s ~/.nightrail/journal NOTES"
    )
    assert machine.writable(machine.home / ".ssh/config") == []
    assert not machine.can("cat", machine.state / "journal")


def test_a_link_in_the_place_of_git_or_a_socket_changes_no_mount(machine):
    shutil.rmtree(machine.project / ".git")
    put(machine.project / "tests/test_it.py")
    machine.change(git_dirs=())
    machine.env["SSH_AUTH_SOCK"] = str(machine.top / "agent")
    assert machine.can("sh", "-c", 'ln -s ~/.nightrail/pool .git && ln -s "$PWD/tests" "$SSH_AUTH_SOCK"')
    assert machine.run("ls", "tests") == (0, "test_it.py")
    assert not machine.can("cat", machine.worktree / "code")


def test_the_users_own_links_are_followed(machine):
    put(machine.home / "dotfiles/tool/state")
    (machine.home / ".tool").symlink_to("dotfiles/tool")
    (machine.top / "alias").symlink_to(machine.top)
    alias = machine.top / "alias"
    machine.env["HOME"] = str(alias / "home")
    project = alias / "code/my project"
    machine.change(project=project, folder=project, writable=(alias / "home/.tool",))
    allowed = ["code", machine.home / ".tool/state"]
    assert machine.writable(*allowed, ".git/config", machine.home / ".profile") == allowed


def test_a_linked_worktrees_git_file_and_repository_are_read_only(machine):
    shutil.rmtree(machine.project / ".git")
    put(machine.project / ".git", machine.top / "main.git/config")
    machine.change(git_dirs=(machine.top / "main.git",))
    assert machine.writable(".git", machine.top / "main.git/config") == []
    assert not machine.can("rm", ".git")


def test_a_worktree_stands_in_for_the_checkout(in_worktree):
    machine = in_worktree
    put(machine.worktree / "sub/file", machine.project / "build/old")
    machine.change(writable=(machine.project / "build",))
    script = 'echo "$PWD"; pwd -P; cat ../code; echo edited > ../code; mkdir ../build; touch ../build/new'
    seen = machine.run("sh", "-c", script, cwd=machine.worktree / "sub")[1].splitlines()
    assert seen == [str(machine.project / "sub")] * 2 + ["worktree"]
    assert (machine.worktree / "code").read_text() == "edited\n"
    assert (machine.project / "code").read_text() == "original"
    assert os.listdir(machine.project / "build") == ["old"]


@pytest.mark.parametrize("read_only", [False, True])
def test_borrowed_folders_are_read_only_but_for_throw_away_caches(in_worktree, read_only):
    machine = in_worktree
    modules = machine.project / "web/node_modules"
    put(modules / "lib/index.js", modules / ".vite/old", modules / "listed/old")
    machine.change(read_only=read_only, borrowed=("web/node_modules", ".venv"), writable=(modules / "listed",))
    assert machine.run("cat", "web/node_modules/lib/index.js") == (0, "original")
    scratch = [modules / ".vite/new", modules / "listed/new"]
    assert machine.writable(modules / "lib/index.js", modules / "new", *scratch) == scratch
    assert not any(path.exists() for path in scratch)


def test_git_reads_a_worktrees_own_repository_through_a_readable_store(in_worktree):
    machine = in_worktree
    store = machine.state / "store"
    put(store / "code")
    for args in (["init"], ["add", "code"], ["commit", "-m", "the start"]):
        machine.git(*args, cwd=store)
    shutil.rmtree(machine.worktree)
    machine.git("clone", "--shared", store, machine.worktree, cwd=store)
    machine.change(readable=(store,))
    script = "echo new > code; git status --short; git log --format=%s"
    assert machine.run("sh", "-c", script) == (0, "M code\nthe start")


@pytest.mark.parametrize(
    ("variable", "value", "name"),
    [
        ("SSH_AUTH_SOCK", "{top}/agent", "agent"),
        ("TMUX", "{top}/mux,12,0", "mux"),
        ("TMUX_TMPDIR", "{top}", f"tmux-{os.getuid()}/default"),
        ("DOCKER_HOST", "unix://{top}/engine", "engine"),
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path={top}/session,guid=1", "session"),
        ("XDG_RUNTIME_DIR", "{top}", "systemd/private"),
        ("GNUPGHOME", "{top}", "S.gpg-agent"),
    ],
)
def test_a_known_socket_is_masked_unless_it_is_listed(machine, variable, value, name):
    path = machine.top / name
    path.parent.mkdir(exist_ok=True)
    machine.env[variable] = value.format(top=machine.top)
    connect = [sys.executable, "-ISc", f"import socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})"]
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        assert not machine.can(*connect)
        machine.change(writable=(path,))
        assert machine.can(*connect)


def test_the_network_stays_on(machine):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert machine.can(sys.executable, "-ISc", f"import socket; socket.create_connection({server.getsockname()})")


def test_a_nested_sandbox_can_edit_the_work(machine):
    nested = ["bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev"]
    assert machine.can(*nested, "--bind", machine.project, machine.project, "touch", "edited")
    assert (machine.project / "edited").exists()


def test_a_failed_set_up_is_not_the_commands_failure(in_worktree):
    machine = in_worktree
    put(machine.project / ".venv/python", machine.worktree / ".venv")
    machine.change(borrowed=(".venv",))
    with pytest.raises(NightrailError, match=r"could not be set up: bwrap: .*\.venv"):
        machine.run("true")


def test_a_command_that_talks_like_bubblewrap_has_only_failed(machine):
    assert machine.run("sh", "-c", "echo 'bwrap: no' >&2; exit 1") == (1, "bwrap: no")


@pytest.mark.parametrize("writer", [["sh", "-c", 'echo > "$0"'], ["bash", "-c", 'echo > "$0"'], ["touch"], ["mkdir"]])
def test_a_real_refusal_gets_a_hint_with_its_path(machine, writer):
    path = machine.home / "a file"
    assert f"write to {path}. " in refusal_hint(machine.run(*writer, str(path))[1])


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("OSError: [Errno 30] Read-only file system: '/home/a/x y'", "/home/a/x y"),
        ("OSError: [Errno 30] Read-only file system: 'notes'", "notes"),
        ("Error: EROFS: read-only file system, open '/home/a/x'", "/home/a/x"),
        ("go: could not create module cache: mkdir /home/a/go: read-only file system", "/home/a/go"),
        ("/bin/sh: 1: cannot create ../out: Read-only file system", "../out"),
        ("/bin/bash: line 1: /etc/x: Read-only file system", "/etc/x"),
        ("error: failed to open `/home/a/x`: Read-only file system (os error 30)", "/home/a/x"),
        ('Os { code: 30, kind: ReadOnlyFilesystem, message: "Read-only file system" }', None),
        ("Error: Read-only file system (os error 30)", None),
    ],
)
def test_the_hint_knows_each_languages_wording(line, path):
    hint = refusal_hint(f"reading '/some/other'\n{line}\nmore")
    assert hint.startswith(f"The sandbox refused a write to {path}. " if path else "The sandbox refused a write. ")
    assert "sandbox.writable" in hint


def test_other_failures_get_no_hint():
    assert refusal_hint("cat: /etc/shadow: Permission denied\nthe field is read-only\nZEROFS") is None


@pytest.fixture
def bare_path(monkeypatch, tmp_path):
    """A PATH of one empty folder, with the probe not yet made."""

    def forget():
        sandbox_fault.cache_clear()
        sandbox._bwrap.cache_clear()
        sandbox.begin_probe.cache_clear()

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("NIGHTRAIL_SANDBOX", raising=False)
    forget()
    yield tmp_path
    forget()


def test_without_bubblewrap_only_required_refuses(bare_path):
    assert (use_sandbox("auto"), use_sandbox("off")) == (False, False)
    with pytest.raises(ConfigError, match=r'sandbox\.mode is "required", but .*bubblewrap'):
        use_sandbox("required")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux probes")
def test_a_blocked_bubblewrap_is_quoted_with_the_cure(bare_path):
    put(bare_path / "bwrap", text="#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (bare_path / "bwrap").chmod(0o755)
    assert "uid map: Permission denied" in sandbox_fault()
    assert "AppArmor" in sandbox_fault()


@pytest.mark.parametrize(
    ("mode", "override", "used"), [("auto", "", True), ("off", "required", True), ("required", "off", False)]
)
def test_the_variable_overrides_the_config(monkeypatch, mode, override, used):
    need_sandbox()
    monkeypatch.setenv("NIGHTRAIL_SANDBOX", override)
    assert use_sandbox(mode) is used


def test_a_wrong_override_is_refused(monkeypatch):
    monkeypatch.setenv("NIGHTRAIL_SANDBOX", "0")
    with pytest.raises(ConfigError, match='NIGHTRAIL_SANDBOX is "0"'):
        use_sandbox("auto")
