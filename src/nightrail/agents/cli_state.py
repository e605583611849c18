"""A CLI's own folder in the sandbox: writable for logins and sessions, but not where it is told what to run."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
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
