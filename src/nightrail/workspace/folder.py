"""A folder on disk, as a tree: take a snapshot of it, or make it hold another."""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from nightrail.core.globs import lineage
from nightrail.workspace.files import files_at, forget_bytecode, is_folder, under_a_link
from nightrail.workspace.git import IGNORED, Git, GitError, finish, joined, split
from nightrail.workspace.pipes import never_waiting_on_pipes
from nightrail.workspace.store import Store
from nightrail.workspace.traits import Traits

STATE_FOLDERS = (".nightrail", ".looprail", ".looply")
NOTES = (".looprail/progress.md", ".nightrail/progress.md")
ANSWERS = "answers"  # beside an index: those of finished calls, whose work the folder holds
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
SNAPSHOT_TRIES = 3


class Folder:
    def __init__(self, store: Store, top: Path, index: Path) -> None:
        self.store, self.top, self.index = store, top, index
        self.root = top / store.prefix
        self.git = store.git.but(top, GIT_WORK_TREE=top, GIT_INDEX_FILE=index)
        self.tree = ""  # what the folder held when it was last looked at
        self.at_rest = False  # whether it is sure to hold that still
        self.traits = Traits(top, index.with_name("traits.json"))
        self.first_modes: dict[str, int] = {}  # these two are given back to what a checkout restores
        self.empty_folders: list[str] = []
        self._outside = {store.inner(name) for name in STATE_FOLDERS}
        self._config = store.inner(".looply/config.yaml")
        self._new_repositories: set[str] = set()
        self._index_stamp: tuple[int, int] | None = None
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)  # a killed runner's

    def leave_out(self, paths: Iterable[str]) -> None:
        """Keep these files and folders out of every snapshot, whatever becomes of the ignore rules."""
        self._outside.update(self.store.inner(path.rstrip("/")) for path in paths)

    def let_in(self, paths: Iterable[str]) -> None:
        self._outside.difference_update(map(self.store.inner, paths))

    def begin(self, tracked_though_ignored: Callable[[], Collection[str]] = tuple) -> str:
        """The first snapshot of a run. The index is an earlier run's, so it may hold what is now ignored."""
        with never_waiting_on_pipes(self.top):
            with self.git.start("ls-files", "--cached", *IGNORED) as listing:
                tracked = set(filter(self._is_work, tracked_though_ignored()))
                try:
                    held = split(finish(listing))
                except GitError:
                    self.index.unlink()  # damaged, and only a cache
                    held = []
            if left_out := [f":(literal){path}" for path in self._outside if (self.top / path).exists()][:500]:
                held += filterfalse(self._is_work, split(self.git.run("ls-files", "-z", "--", *left_out)))
            self._update(remove=set(held) - tracked)
            return self._snapshot(also=tracked.difference(held))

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
        with never_waiting_on_pipes(self.top):
            for _ in range(SNAPSHOT_TRIES - 1):
                try:
                    return self._snapshot(wanted)
                except (GitError, PermissionError):
                    # A running check may have removed a file as it was read, or a node may have locked a folder.
                    files = map(self.store.inner, self.store.files(self.tree))
                    self.traits.unlock({path.rpartition("/")[0] for path in files})
                    self._index_stamp = None
            return self._snapshot(wanted)

    def _snapshot(self, also: Iterable[str]) -> str:
        statuses, untracked = self._scan()
        self.traits.forget(statuses)
        unseen = self.traits.edited_unseen()
        edited = unseen.union(path for path, status in statuses.items() if status != "D")
        present = self.traits.note({*edited, *also, *filter(self._is_work, untracked)})
        if statuses or unseen or present or not self.tree:
            if self.tree:
                self.traits.unlock(path for path in present if not self.traits.modes.get(path, 0o400) & 0o400)
                forget_bytecode(self.top, present)
            self.traits.save()
            self._update(remove=unseen.union(statuses.keys() - present), add=present)
            self.tree = self.git.line("write-tree")
        self._index_stamp = self._stamp()
        return self.tree

    def _scan(self) -> tuple[dict[str, str], list[str]]:
        """How known files differ from the index, and the new files, those of nested repositories included."""
        gone: dict[str, str] = {}
        while True:
            with self.git.start("diff-files", "-z", "--name-status", "--no-renames") as comparing:
                untracked = split(self.git.run("ls-files", "-z", "--others", "--exclude-standard"))
                try:
                    fields = split(finish(comparing, fatal=b""))  # it only warns of a file that it cannot reach
                except GitError:
                    if not (behind := self._behind_links()):
                        raise
                    self._update(remove=behind)
                    gone |= dict.fromkeys(behind, "D")
                    continue
            nested = [path for path in untracked if path.endswith("/") and self._is_work(path[:-1])]
            if not nested:
                return gone | dict(zip(fields[1::2], fields[::2], strict=True)), untracked
            if self.tree:
                self._new_repositories.update(set(nested).difference(self.traits.repositories))
            self.traits.repositories = sorted({*nested, *self.nested_repositories})
            # git looks into a nested repository only if the index has an entry below it.
            marks = (f"100644 {EMPTY_BLOB}\t{path}.nightrail-mark" for path in nested)
            self.git.run("update-index", "-z", "--index-info", stdin=joined(marks))

    def _behind_links(self) -> list[str]:
        """Known files whose folder has become a link. git sees that they are gone only if it can follow the link."""
        return [path for path in split(self.git.run("ls-files", "-z")) if under_a_link(self.top, path)]

    @property
    def nested_repositories(self) -> list[str]:
        return [path for path in self.traits.repositories if (self.top / path / ".git").exists()]

    @property
    def own_repositories(self) -> list[str]:
        """The nested repositories that were there before the work."""
        return [path for path in self.nested_repositories if path not in self._new_repositories]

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

    def mark_start(self) -> list[str]:
        """Note the modes and the empty folders that are to be given back. Returns what is ignored."""
        with self.git.start("ls-files", "-z", "--others", "--directory", "--exclude-standard") as listing:
            ignored = self.ignored()
            fileless = [path for path in split(finish(listing)) if path.endswith("/") and self._is_work(path[:-1])]
        self.first_modes, self.empty_folders = dict(self.traits.modes), []
        skipped = {self.store.inner(entry.rstrip("/")) for entry in ignored}
        while fileless:
            path = fileless.pop().rstrip("/")
            if path not in skipped:
                self.empty_folders.append(path)
                with suppress(OSError), os.scandir(self.top / path) as below:
                    fileless += [
                        f"{path}/{each.name}"
                        for each in below
                        if each.is_dir(follow_symlinks=False) and each.name != ".git"
                    ]
        return ignored

    def in_the_way(self, tree: str) -> list[str]:
        """Files that no snapshot holds, and that a checkout of `tree` would overwrite."""
        changes = self.store.changes(self.tree, tree)
        found = set()
        for path in (change.path for change in changes if change.kind == "added"):
            blocker = next((name for name in reversed([*lineage(path)]) if not is_folder(self.root / name)), None)
            found.update([blocker] if blocker else files_at(self.root, path))
        known = {change.path for change in changes if change.kind != "added"}
        return [path for path in found - known if os.path.lexists(self.root / path)]

    def checkout(self, tree: str) -> None:
        """Make the folder hold `tree`. Take a snapshot first: what it held is overwritten."""
        if tree == self.tree:
            return
        paths = [self.store.inner(path) for path in self.store.paths(self.tree, tree)]
        self.traits.unlock(paths)
        self.git.run("read-tree", "--reset", "-u", tree)
        modes = self.traits.modes | self.first_modes  # git knows only the executable bit
        self.traits.give_modes(modes.keys() & paths, modes)
        folders = {above for path in paths for above in lineage(path)}
        self._shelve_emptied_repositories(folders)
        for path in folders.intersection(self.empty_folders):
            with suppress(OSError):  # the tree may have a file there
                (self.top / path).mkdir(parents=True, exist_ok=True)
        self.traits.note(paths)
        self.traits.save()
        forget_bytecode(self.top, paths)
        self.tree, self._index_stamp = tree, self._stamp()

    def changed_modes(self) -> set[str]:
        """The files whose permissions differ from the start's, as paths from the project's root."""
        return {self.store.outer(path) for path, _ in self.traits.modes.items() ^ self.first_modes.items()}

    def restore_modes(self, paths: Iterable[str]) -> None:
        inner = [self.store.inner(path) for path in paths]
        self.traits.give_modes(inner, self.first_modes)
        self.traits.note(inner)
        self.traits.save()

    def _shelve_emptied_repositories(self, touched: Collection[str]) -> None:
        """A nested repository that came with the work goes with it, into the store."""
        for name in list(self._new_repositories):
            folder = self.top / name
            if name.rstrip("/") in touched and is_folder(folder) and os.listdir(folder) == [".git"]:
                shutil.move(folder, self.store.folder / f"shelved-{time.time_ns()}")
                self._new_repositories.remove(name)

    def _is_work(self, path: str) -> bool:
        return path == self._config or self._outside.isdisjoint(lineage(path))

    def _update(self, remove: Collection[str], add: Collection[str] = ()) -> None:
        if remove:
            self.traits.forget(set(remove).difference(add))
            self.git.run("update-index", "-z", "--force-remove", "--stdin", stdin=joined(sorted(remove, reverse=True)))
        if add:
            self.git.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=joined(sorted(add)))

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
