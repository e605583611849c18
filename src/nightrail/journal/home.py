"""Where state lives: outside the project, readable by its owner alone."""

import hashlib
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from nightrail.core.errors import ConfigError, NotFound

JOURNAL = "journal.jsonl"
STOP = "stop"  # a file in a run's folder that asks its runner to end it
TICKET = "ticket.json"  # in a round's folder, while it is with the workers


def state_home() -> Path:
    return Path(os.environ.get("NIGHTRAIL_HOME") or "~/.nightrail").expanduser().resolve()


def refuse_unusable_home() -> None:
    if os.pathsep in str(state_home()):  # checks are given folders in it on PATH, which cannot quote one
        raise ConfigError(f'state cannot be kept in {state_home()}. Set NIGHTRAIL_HOME to a path with no ":"')


def project_id(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def runs_folder(root: Path) -> Path:
    return state_home() / "runs" / project_id(root)


def workspace_folder(root: Path) -> Path:
    """Holds what a project's runs share: snapshots, worktrees and check logs."""
    return state_home() / "workspaces" / project_id(root)


def lock_file(top: Path) -> Path:
    return state_home() / "locks" / project_id(top)


def night_lock(root: Path) -> Path:
    return make_private(workspace_folder(root)) / "night.lock"


def active_folder() -> Path:
    """Holds an empty file, PROJECT.RUN, for each run that is at work, so that a watcher need look nowhere else."""
    return state_home() / "active"


def make_private(folder: Path) -> Path:
    home = state_home()
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    if home.stat().st_mode & 0o077:
        home.chmod(0o700)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def new_run_id() -> str:
    return f"{time.strftime('%m%d')}-{os.urandom(3).hex()}"


def list_runs(*folders: Path, minor: bool = True) -> list[Path]:
    """The runs that have begun, the one that was written to last first."""
    found = []
    for folder in filter(os.path.isdir, folders):
        for name in os.listdir(folder):
            with suppress(FileNotFoundError, NotADirectoryError):
                if (minor or not is_minor(name)) and (status := os.stat(f"{folder}/{name}/{JOURNAL}")).st_size:
                    found.append((-status.st_mtime_ns, name, folder))
    return [folder / name for _, name, folder in sorted(found)]


def is_minor(run_id: str) -> bool:
    """A round's id and a doctor's have a third part. Neither is ever "the latest run"."""
    return run_id.count("-") > 1


def find_run(root: Path, run_id: str | None = None) -> Path:
    """The folder of a project's run: by its id, a unique part of its id, or the latest."""
    folder = runs_folder(root)
    if run_id and re.fullmatch(r"[\w-]+", run_id) and (folder / run_id / JOURNAL).exists():
        return folder / run_id
    runs = list_runs(folder)
    fitting = [run for run in runs if (run_id or "") in run.name]
    major = [run for run in fitting if not is_minor(run.name)]
    matches = (major or fitting) if run_id else major[:1]
    if not (matches or run_id):
        raise NotFound(f"no run has been made in {root}. Start one with: nightrail run")
    if len(matches) != 1:
        problem = f'"{run_id}" fits several runs' if matches else f'there is no run "{run_id}" in {root}'
        raise NotFound(f"{problem}. The latest: {', '.join(run.name for run in (matches or runs)[:5])}")
    return matches[0]
