"""The project's own files, ignored ones included."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nightrail.core.text import decoded

DEPENDENCY_FOLDERS = frozenset(
    {".git", ".hg", ".nightrail", ".looprail", ".looply"}
    | {"node_modules", "bower_components", ".yarn", ".pnpm-store", ".next", ".nuxt", "vendor", "Pods", ".terraform"}
    | {".venv", "site-packages", "__pycache__", ".tox", ".nox", ".direnv", ".gradle"}
)
# Virtual environments, conda environments, and caches such as Cargo's `target`, whatever they are called.
_GENERATED_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
_ENV_FILE = re.compile(r"\.env([._-].+)?|.+\.env|\.envrc")
_SPECIMENS = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist"})


def project_files(root: Path, folder: str = "") -> Iterator[str]:
    """Paths from `root` of the files under `folder`, leaving out the dependency folders below it."""
    start = os.path.join(root, folder) if folder else str(root)
    for current, folders, files in os.walk(start):
        if current != start and not _GENERATED_MARKS.isdisjoint(folders + files):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in DEPENDENCY_FOLDERS)
        prefix = "" if current == str(root) else os.path.relpath(current, root) + "/"
        yield from (prefix + name for name in sorted(files))


def is_env_file(path: str) -> bool:
    """Whether a file holds real settings, unlike `.env.example`."""
    name = path.rpartition("/")[2].lower()
    return "env" in name and bool(_ENV_FILE.fullmatch(name)) and _SPECIMENS.isdisjoint(re.split(r"[._-]", name))


def text_of(path: Path) -> str:
    """A file's text for a look at it, or nothing where it cannot be read."""
    try:
        return decoded(path.read_bytes(), "replace") if path.is_file() else ""
    except OSError:
        return ""
