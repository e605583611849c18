"""Small things to do with files, none of which follows a link."""

import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nightrail.core.globs import lineage


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def files_at(root: Path, path: str) -> list[str]:
    """The file itself, or every file and link below the folder, as paths from `root`."""
    if not is_folder(root / path):
        return [path] if os.path.lexists(root / path) else []
    found: list[str] = []
    for parent, folders, files in os.walk(root / path):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if os.path.islink(f"{parent}/{name}")]
        found += [os.path.relpath(f"{parent}/{name}", root) for name in (*files, *links)]
    return found


def remove(path: Path) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def replace_with(path: Path, content: bytes, mode: int | None = None) -> None:
    """Write a file so that a reader, or a crash, sees all of the old or all of the new."""
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    partial.write_bytes(content)
    if mode:
        partial.chmod(mode)
    partial.replace(path)


def under_a_link(root: Path, path: str) -> bool:
    """Whether a folder above the path is a link, which would lead the runner somewhere else."""
    return any((root / above).is_symlink() for above in lineage(path.rpartition("/")[0]))


def forget_bytecode(top: Path, paths: Iterable[str]) -> None:
    """Python would run a module's old bytecode after an edit of the same size in the same second."""
    stems: dict[str, set[str]] = {}
    for path in paths:
        if path.endswith(".py"):
            folder, _, name = path.rpartition("/")
            stems.setdefault(folder, set()).add(name.partition(".")[0])
    for folder, names in stems.items():
        with suppress(OSError):
            for cached in (top / folder / "__pycache__").iterdir():
                if cached.suffix == ".pyc" and cached.name.partition(".")[0] in names:
                    cached.unlink()


def own_output_files() -> list[Path]:
    """The files that this process's output goes to: directly, or through a `tee` in its pipeline."""
    if sys.platform == "darwin":
        files = [each for each in (1, 2) if os.path.isfile(f"/dev/fd/{each}")]
        return [
            Path(os.fsdecode(fcntl.fcntl(each, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])) for each in files
        ]
    processes = ["self"]
    with suppress(OSError):
        if any(stat.S_ISFIFO(os.fstat(descriptor).st_mode) for descriptor in (1, 2)):
            siblings = Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split()
            processes += [each for each in siblings if Path(f"/proc/{each}/comm").read_text() == "tee\n"]
    found = []
    for process in processes:
        for descriptor in range(1, 3 if process == "self" else 8):
            with suppress(OSError):
                found.append(Path(os.readlink(f"/proc/{process}/fd/{descriptor}")))
    return found
