"""Small things to do with files, none of which follows a link."""

import os
import shutil
from pathlib import Path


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


def replace_with(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a crash, sees all of the old or all of the new."""
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    partial.write_bytes(content)
    partial.replace(path)
