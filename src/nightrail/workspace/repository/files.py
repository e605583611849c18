"""The files in which git keeps a repository's state, read and written without git."""

import glob
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

_OPERATION = """MERGE_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH SQUASH_MSG CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD
    BISECT_START BISECT_LOG BISECT_NAMES BISECT_TERMS rebase-merge rebase-apply sequencer"""
_REFS = "packed-refs reftable refs/heads refs/tags refs/replace refs/stash logs/refs/stash"


class Places:
    """The watched paths, by what they hold. Strings, since building Path objects would take most of a look."""

    def __init__(self, git_dir: str, common_dir: str) -> None:
        self.git_dir, self.common_dir = os.path.abspath(git_dir), os.path.abspath(common_dir)
        self.config = f"{self.common_dir}/config"
        self.head, self.index, self.reflog, self.original_head = (
            f"{self.git_dir}/{name}" for name in ("HEAD", "index", "logs/HEAD", "ORIG_HEAD")
        )
        self.settings = self._under("commondir config.worktree info", "config hooks info objects/info/alternates")
        self.locks = self._under("index.lock HEAD.lock", "config.lock packed-refs.lock refs/stash.lock")
        self.operation = self._under(_OPERATION, "")
        self.refs = self._under("HEAD reftable", _REFS)
        self.saved = [*self.settings, *self.locks, *self.operation, *self.refs]

    def _under(self, own: str, common: str) -> list[str]:
        paths = [f"{self.git_dir}/{name}" for name in own.split()]
        return list(dict.fromkeys(paths + [f"{self.common_dir}/{name}" for name in common.split()]))

    def name(self, path: str) -> str:
        return os.path.relpath(path, self.common_dir)


class Entry(Struct, frozen=True, array_like=True):
    mode: int
    content: bytes  # for a link, its target


Saved = dict[bytes, Entry]  # paths as bytes, since they need not be UTF-8


def walk(roots: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Each path that exists, a folder before its contents. Links are not followed."""
    for path in roots:
        try:
            status = os.lstat(path)
            names = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else []
        except OSError:
            continue
        if not path.endswith("/info/refs"):  # `git gc` writes it
            yield path, status
            yield from walk(f"{path}/{name}" for name in names)


def fingerprint(places: Places) -> bytes:
    marks = [
        (path, each.st_mode, each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns)
        for path, each in walk([*places.saved, places.index, places.reflog, places.original_head])
    ]
    return hashlib.blake2b(ascii(marks).encode()).digest()


def content(path: str) -> bytes:
    """A regular file's content. Anything else is empty: opening a pipe would hang."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, PermissionError):
        return b""


def read(roots: Iterable[str]) -> dict[str, Entry]:
    return {
        path: Entry(each.st_mode, os.fsencode(os.readlink(path)) if stat.S_ISLNK(each.st_mode) else content(path))
        for path, each in walk(roots)
    }


def save(places: Places) -> Saved:
    return {os.fsencode(path): entry for path, entry in read(places.saved).items()}


def select(saved: Saved, roots: list[str]) -> dict[str, Entry]:
    prefixes = tuple(f"{root}/" for root in roots)
    return {path: entry for key, entry in saved.items() if f"{(path := os.fsdecode(key))}/".startswith(prefixes)}


def write(path: str, entry: Entry | None) -> None:
    """Make the path hold the entry, or nothing. Whatever is there is replaced, never written through."""
    is_folder = os.path.isdir(path) and not os.path.islink(path)
    wants_folder = entry is not None and stat.S_ISDIR(entry.mode)
    if is_folder and not wants_folder:
        shutil.rmtree(path)
    elif not is_folder and os.path.lexists(path) and not (entry and stat.S_ISREG(entry.mode)):
        os.unlink(path)
    if entry is None:
        return
    os.makedirs(path if wants_folder else os.path.dirname(path), exist_ok=True)
    if wants_folder:
        os.chmod(path, stat.S_IMODE(entry.mode))
    elif stat.S_ISLNK(entry.mode):
        os.symlink(entry.content, path)
    else:
        draft = f"{path}.{os.urandom(6).hex()}.lock"  # git passes over names that end so
        with open(draft, "xb") as file:
            os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))
            file.write(entry.content)
        os.replace(draft, path)


def save_index(places: Places, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # The times go along: git tells from the index's own time which of its entries it can trust.
    for path in [places.index, *glob.glob(f"{glob.escape(places.git_dir)}/sharedindex.*")]:
        if os.path.isfile(path):
            shutil.copy2(path, folder)
