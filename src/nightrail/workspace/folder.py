"""A folder on disk, as a tree: take a snapshot of it, or make it hold another."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from nightrail.core.globs import lineage
from nightrail.workspace.files import files_at, is_folder
from nightrail.workspace.git import IGNORED, Git, GitError, joined, split
from nightrail.workspace.store import Store

STATE_FOLDERS = (".nightrail", ".looprail", ".looply")
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
SNAPSHOT_TRIES = 3


class Folder:
    def __init__(self, store: Store, top: Path, index: Path) -> None:
        self.store, self.top, self.index = store, top, index
        self.root = top / store.prefix
        self.git = store.git.but(top, GIT_WORK_TREE=top, GIT_INDEX_FILE=index)
        self.tree = ""  # what the folder held when it was last looked at
        self._outside = {store.inner(name) for name in STATE_FOLDERS}
        self._config = store.inner(".looply/config.yaml")
        self._new_repositories: set[str] = set()
        self._recent: dict[str, int] = {}
        self._index_stamp: tuple[int, int] | None = None
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)  # a killed runner's

    def leave_out(self, paths: Iterable[str]) -> None:
        """Keep these files and folders out of every snapshot, whatever becomes of the ignore rules."""
        self._outside.update(self.store.inner(path.rstrip("/")) for path in paths)

    def let_in(self, paths: Iterable[str]) -> None:
        self._outside.difference_update(map(self.store.inner, paths))

    def begin(self, tracked_though_ignored: Collection[str]) -> str:
        """The first snapshot of a run. The index is an earlier run's, so it may hold what is now ignored."""
        try:
            held = split(self.git.run("ls-files", "--cached", *IGNORED))
        except GitError:
            self.index.unlink()  # damaged, and only a cache
            held = []
        left_out = [f":(literal){path}" for path in self._outside if (self.top / path).is_dir()][:500]
        if left_out and self.index.exists():
            held += [path for path in split(self.git.run("ls-files", "-z", "--", *left_out)) if not self._is_work(path)]
        self._update(remove=set(held).difference(tracked_though_ignored))
        return self._snapshot(also=filter(self._is_work, set(tracked_though_ignored).difference(held)))

    def assume(self, tree: str) -> None:
        """Start from `tree` as the set of tracked files, without touching the folder."""
        self.git.run("read-tree", "--reset", "-i", tree)
        self.tree, self._index_stamp = tree, None

    def snapshot(self, also: Iterable[str] = ()) -> str:
        """Record the folder as it is. `also` names ignored files to take in."""
        if self._index_stamp and self._index_stamp != self._stamp():
            self.index.unlink(missing_ok=True)  # someone else wrote it: trust none of what it remembers
            self.assume(self.tree)
        wanted = [self.store.inner(path) for path in also]
        for _ in range(SNAPSHOT_TRIES - 1):
            with suppress(GitError):  # a check that is still running may remove a file as it is read
                return self._snapshot(wanted)
        return self._snapshot(wanted)

    def _snapshot(self, also: Iterable[str]) -> str:
        untracked = self._untracked()  # first, since it may add to the index
        fields = split(self.git.run("diff-files", "-z", "--name-status", "--no-renames"))
        statuses = dict(zip(fields[1::2], fields[::2], strict=True))
        # git compares times in whole seconds, so it misses a second edit that keeps the size and the mtime.
        unseen = {path for path, ctime in self._recent.items() if path not in statuses and self._ctime(path) != ctime}
        self._recent = {path: ctime for path, ctime in self._recent.items() if path not in statuses}
        edited = unseen.union(path for path, status in statuses.items() if status != "D")
        present = self._note_recent({*edited, *also, *filter(self._is_work, untracked)})
        if statuses or unseen or present or not self.tree:
            self._update(remove=unseen.union(statuses.keys() - present), add=present)
            if self.tree:
                self._forget_bytecode(present)
            self.tree = self.git.line("write-tree")
        self._index_stamp = self._stamp()
        return self.tree

    def _untracked(self) -> list[str]:
        """New files, those of nested repositories and submodules included."""
        while True:
            found = split(self.git.run("ls-files", "-z", "--others", "--exclude-standard"))
            nested = [path for path in found if path.endswith("/") and self._is_work(path[:-1])]
            if not nested:
                return found
            if self.tree:
                self._new_repositories.update(nested)
            # git looks into a nested repository only if the index has an entry below it.
            marks = (f"100644 {EMPTY_BLOB}\t{path}.nightrail-mark" for path in nested)
            self.git.run("update-index", "-z", "--index-info", stdin=joined(marks))

    def snapshot_work(self, base: str) -> str:
        """A snapshot without what was added since `base` and has now come to be ignored."""
        before = self.tree
        if not any(path.endswith(".gitignore") for path in self.store.paths(before, self.snapshot())):
            return self.tree
        added = {self.store.inner(each.path) for each in self.store.changes(base, self.tree) if each.kind == "added"}
        if ignored := added.intersection(split(self.git.run("ls-files", "--cached", *IGNORED))):
            self._update(remove=ignored)
            self.tree, self._index_stamp = self.git.line("write-tree"), self._stamp()
        return self.tree

    def ignored(self) -> list[str]:
        return list_ignored(self.git, self.store)

    def in_the_way(self, tree: str) -> list[str]:
        """Files that no snapshot holds, and that a checkout of `tree` would overwrite."""
        changes = self.store.changes(self.tree, tree)
        found = set()
        for path in (change.path for change in changes if change.kind == "added"):
            blocker = next((name for name in reversed([*lineage(path)]) if not is_folder(self.root / name)), None)
            found.update([blocker] if blocker else files_at(self.root, path))
        return [
            path
            for path in found.difference(each.path for each in changes if each.kind != "added")
            if os.path.lexists(self.root / path)
        ]

    def checkout(self, tree: str) -> None:
        """Make the folder hold `tree`. Take a snapshot first: what it held is overwritten."""
        if tree == self.tree:
            return
        paths = [self.store.inner(path) for path in self.store.paths(self.tree, tree)] if self.tree else []
        modes = {
            path: status.st_mode for path in paths if (status := self._stat(path)) and stat.S_ISREG(status.st_mode)
        }
        self.git.run("read-tree", "--reset", "-u", tree)
        for path, old in modes.items():
            # git knows only the executable bit, and a private file must stay private.
            if old & 0o044 != 0o044 and (status := self._stat(path)) and stat.S_ISREG(status.st_mode):
                (self.top / path).chmod(stat.S_IMODE(status.st_mode) & (old | 0o700))
        self._shelve_emptied_repositories(paths)
        self._note_recent(paths)
        self._forget_bytecode(paths)
        self.tree, self._index_stamp = tree, self._stamp()

    def _shelve_emptied_repositories(self, removed: Collection[str]) -> None:
        """A nested repository that came with the work goes with it, into the store."""
        for name in list(self._new_repositories):
            folder = self.top / name
            if any(path.startswith(name) for path in removed) and folder.is_dir() and os.listdir(folder) == [".git"]:
                shutil.move(folder, self.store.folder / f"shelved-{time.time_ns()}")
                self._new_repositories.remove(name)

    def _is_work(self, path: str) -> bool:
        return path == self._config or not any(name in self._outside for name in lineage(path))

    def _update(self, remove: Collection[str], add: Collection[str] = ()) -> None:
        if remove:
            self.git.run("update-index", "-z", "--force-remove", "--stdin", stdin=joined(sorted(remove, reverse=True)))
        if add:
            self.git.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(sorted(add)))

    def _note_recent(self, paths: Iterable[str]) -> set[str]:
        """Remember which of the paths changed just now. Returns those that are files or links."""
        since = time.time_ns() - 2_000_000_000
        self._recent = {path: ctime for path, ctime in self._recent.items() if ctime > since}
        present = set()
        for path in paths:
            self._recent.pop(path, None)
            status = self._stat(path)
            if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                present.add(path)
                if status.st_ctime_ns > since:
                    self._recent[path] = status.st_ctime_ns
        return present

    def _forget_bytecode(self, paths: Iterable[str]) -> None:
        """Python would run a module's old bytecode after an edit of the same size in the same second."""
        stems: dict[str, set[str]] = {}
        for path in paths:
            if path.endswith(".py"):
                folder, _, name = path.rpartition("/")
                stems.setdefault(folder, set()).add(name.partition(".")[0])
        for folder, names in stems.items():
            with suppress(OSError):
                for cached in (self.top / folder / "__pycache__").iterdir():
                    if cached.suffix == ".pyc" and cached.name.partition(".")[0] in names:
                        cached.unlink()

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.top}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _ctime(self, path: str) -> int | None:
        return status.st_ctime_ns if (status := self._stat(path)) else None

    def _stamp(self) -> tuple[int, int]:
        try:
            status = self.index.stat()
        except FileNotFoundError:
            return 0, 0
        return status.st_ino, status.st_ctime_ns


def list_ignored(git: Git, store: Store) -> list[str]:
    """Ignored files, and ignored folders with a `/` at the end. Nothing is listed below such a folder."""
    listed = set(split(git.run("ls-files", "--others", "--directory", *IGNORED)))
    # git also lists a folder that merely holds nothing else, and then goes on to list what it holds.
    parents = {path.rstrip("/").rpartition("/")[0] + "/" for path in listed}
    entries = {path.rstrip("/"): path for path in listed if path not in parents or f"{path}.gitignore" in listed}
    return sorted(
        store.outer(path)
        for name, path in entries.items()
        if not any(above in entries for above in lineage(name.rpartition("/")[0]))
    )
