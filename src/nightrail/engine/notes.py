"""The progress notes that a `context: fresh` writer keeps. They are no part of the work."""

import shutil
from pathlib import Path

from nightrail.core.digest import clip
from nightrail.workspace.folder import NOTES

MOST_CHARS = 20_000


def notes_name(root: Path) -> str:
    return next((name for name in NOTES if (root / name).exists()), NOTES[-1])


def _unlinked(root: Path, name: str) -> Path | None:
    """Through a link, an agent could have the runner read or write what it cannot reach itself."""
    path = root / name
    return path if path.resolve() == root.resolve() / name and (path.is_file() or not path.exists()) else None


def read_notes(root: Path, name: str) -> str:
    path = _unlinked(root, name)
    if not (path and path.exists()):
        return ""
    with path.open(errors="replace") as file:
        return clip(file.read(100 * MOST_CHARS), MOST_CHARS)


def copy_notes(name: str, source: Path, target: Path) -> None:
    """Give `target` the notes of `source`, in a folder that git does not see."""
    old, new = _unlinked(source, name), _unlinked(target, name)
    if new and not new.parent.exists():
        new.parent.mkdir()
        new.with_name(".gitignore").write_text("*\n")
    if old and new and old != new:
        shutil.copyfile(old, new) if old.exists() else new.unlink(missing_ok=True)
