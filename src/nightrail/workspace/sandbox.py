"""The sandbox: whether bubblewrap works here, how to call it, and how to tell that it refused a write."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from functools import cache

from nightrail.core.errors import ConfigError
from nightrail.workspace.jail import Jail
from nightrail.workspace.mounts import Mount, plan_mounts
from nightrail.workspace.places import find_program

MODES = ("auto", "required", "off")
MODE_VARIABLE = "NIGHTRAIL_SANDBOX"
PROBE_SECONDS = 30

_REFUSAL = re.compile(r"read-only file ?system|\bEROFS\b|ReadOnlyFilesystem", re.IGNORECASE)
_REFUSED_PATH = (
    r"['\"`\u2018]([^'\"`\u2019]*/[^'\"`\u2019]*)['\"`\u2019]",  # quoted: Python, Node, coreutils, cargo
    r"(?:^|\s)(/[^:]*): [Rr]ead-only",  # bare: sh, Go
    r"(?:ead-only file system(?::|, \w+) |cannot [a-z ]+ )['\u2018]([^'\u2019]+)",  # quoted, with no slash
    r"(?:create|open|mkdir|\d:) ([^\s:]+): [Rr]ead-only",  # bare and relative
)


def use_sandbox(mode: str) -> bool:
    """Whether commands run in a jail, given the config's mode. NIGHTRAIL_SANDBOX overrides that."""
    override = os.environ.get(MODE_VARIABLE)
    mode, setting = (override, MODE_VARIABLE) if override else (mode, "sandbox.mode")
    if mode not in MODES:
        raise ConfigError(f'{setting} is "{mode}". Set it to auto, required or off.')
    if mode == "off":
        return False
    fault = sandbox_fault()
    if fault and mode == "required":
        raise ConfigError(f'{setting} is "required", but {fault}')
    return fault is None


@cache
def begin_probe() -> subprocess.Popen[bytes] | str:
    """Start trying bubblewrap, so that the answer is there when it is wanted. A string says why it cannot be tried."""
    if sys.platform != "linux":
        return "the sandbox needs bubblewrap, which runs only on Linux. Use a Linux virtual machine to have one."
    if _bwrap() is None:
        return "bubblewrap is not installed. Install the package, as with `sudo apt install bubblewrap`."
    probe, quiet = [*_argv(["--ro-bind", "/", "/"], []), "/bin/sh", "-c", ":"], subprocess.DEVNULL
    try:
        return subprocess.Popen(probe, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE)
    except OSError as error:
        return f"bubblewrap does not run ({error}). Install its package again."


@cache
def sandbox_fault() -> str | None:
    """Why there can be no sandbox here, and the cure. None when there can."""
    done = begin_probe()
    if isinstance(done, str):
        return done
    try:
        errors = done.communicate(timeout=PROBE_SECONDS)[1]
    except subprocess.TimeoutExpired:
        done.kill()
        return "bubblewrap hangs. Install its package again."
    if done.returncode == 0:
        return None
    said = " ".join(errors.decode(errors="replace").split()) or f"exit {done.returncode}"
    return (
        f"bubblewrap cannot make a sandbox ({said}). It needs unprivileged user namespaces: on Ubuntu 24.04 and "
        "later, give bwrap an AppArmor profile that allows `userns`; in a container, allow them in its settings."
    )


def bwrap_argv(jail: Jail, env: Mapping[str, str]) -> list[str]:
    """The words to put before a program that runs as the jail's process 1. `env` says where its caches are."""
    root, *mounts = plan_mounts(jail, env)
    words = [word for mount in mounts for word in _mount_words(mount)]
    # Last, because bubblewrap has to make the mount points of what stays reachable below a hidden folder.
    for mount in mounts:
        if mount.access == "hidden" and mount.source.is_dir():
            words += ["--remount-ro", str(mount.target)]
    # In a user namespace, root has no power over another user's files, as a project mounted into a container is.
    return _argv(_mount_words(root), words, as_true_root=os.getuid() == 0 and jail.project.stat().st_uid != 0)


def refusal_hint(output: str) -> str | None:
    """One line of advice, when `output` shows a write that met a read-only mount."""
    refusal = _REFUSAL.search(output)
    if refusal is None:
        return None
    before = output[max(0, refusal.start() - 1000) : refusal.start()].rpartition("\n")[2]
    line = before + output[refusal.start() : refusal.end() + 1000].partition("\n")[0]
    path = next((found[1] for pattern in _REFUSED_PATH if (found := re.search(pattern, line))), None)
    if path and ".git" in path.split("/"):
        return "The sandbox refused a write to the git repository, which is always read-only. Edit the files instead."
    if path and path.isprintable():
        return f"The sandbox refused a write to {path}. To allow it, add its folder to sandbox.writable."
    return "The sandbox refused a write. To allow it, add the folder to sandbox.writable."


@cache
def _bwrap() -> str | None:
    """Looked up once, so that a command cannot put another one earlier on PATH."""
    return find_program("bwrap", os.environ)


def _argv(root: list[str], mounts: list[str], as_true_root: bool = False) -> list[str]:
    return [
        _bwrap() or "bwrap",
        *("--unshare-pid", "--as-pid-1", "--die-with-parent", "--new-session"),
        *("--cap-drop", "ALL"),
        *(("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER") if as_true_root else ("--unshare-user",)),
        # Without it root cannot map itself into a nested sandbox, and codex then exits 0 having edited nothing.
        *(("--cap-add", "CAP_SETFCAP") if os.getuid() == 0 else ()),
        *root,
        *("--dev", "/dev", "--proc", "/proc"),
        *mounts,
        *("--chdir", "/", "--"),
    ]


def _mount_words(mount: Mount) -> list[str]:
    source, target = str(mount.source), str(mount.target)
    if mount.access == "read":
        return ["--ro-bind", source, target]
    if mount.access == "write":
        return ["--dev-bind" if mount.source.is_relative_to("/dev") else "--bind", source, target]
    if mount.source.is_dir():
        return ["--perms", "0700", "--tmpfs", target]  # tmux and gpg refuse a folder that others can read
    return ["--ro-bind", os.devnull, target]
