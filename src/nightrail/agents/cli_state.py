"""A CLI's own folder in the sandbox: writable for logins and sessions, but not where it is told what to run."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from nightrail.workspace.jail import Jail


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def state_folder(env: Mapping[str, str], variable: str, usual: str) -> Path:
    return Path(env[variable]).absolute() if env.get(variable) else home(env) / usual


def with_state(jail: Jail, folder: Path, guarded: Iterable[str]) -> Jail:
    """Only what exists can be made read-only, so what is missing is created empty. A name with `/` is a folder."""
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths: list[Path] = []
    for name in guarded:
        if "*" in name:
            paths += folder.glob(name)
            continue
        paths.append(folder / name)
        with suppress(OSError):  # it exists; or it cannot be made, and then the agent cannot make it either
            if name.endswith("/"):
                (folder / name).mkdir()
            else:
                with (folder / name).open("x") as file:
                    file.write("{}\n" if name.endswith(".json") else "")
    return replace(jail, writable=(*jail.writable, folder), readable=(*jail.readable, *paths))


def mirror(folder: Path, stand_in: Path, *, copied: Sequence[str], left_out: Sequence[str]) -> None:
    """A folder of links to what `folder` holds, with copies of the files that the CLI must be able to rewrite."""
    stand_in.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in folder.glob("*"):
        if any(map(path.match, left_out)):
            continue
        if path.is_file() and any(map(path.match, copied)):
            shutil.copyfile(path, stand_in / path.name)
        else:
            (stand_in / path.name).symlink_to(path)


@contextmanager
def thrown_away(folder: Path) -> Iterator[None]:
    """A mirror may hold a copy of a login, which must not stay among a run's records.

    A shell removes it once its input closes, so it goes even if the runner is killed.
    """
    sweeper, quiet = ["/bin/sh", "-c", 'read -r _; rm -rf -- "$1"', "sh", str(folder)], subprocess.DEVNULL
    env = {"PATH": os.confstr("CS_PATH") or os.defpath}
    with subprocess.Popen(sweeper, env=env, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
