"""Watching what no snapshot of a folder shows: ignored files, permissions, and what links lead to."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct

from nightrail.core.change import Change
from nightrail.core.globs import Globs, lineage
from nightrail.core.ignored import reached
from nightrail.core.instructions import SETTINGS, instructs_agents
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy
from nightrail.workspace.files import files_at, under_a_link
from nightrail.workspace.folder import Folder
from nightrail.workspace.vault import Manifest, Vault, differences

PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")


class Baseline(Struct):
    """How the user had them."""

    entries: list[str]  # all that is ignored
    manifest: Manifest  # copies of what is watched
    modes: dict[str, int]
    empty_folders: list[str]
    links: dict[str, str]  # where each leads, from the project's root
    inodes: dict[str, int] = {}  # of the entries, by which to know one that has been moved


class IgnoredFiles:
    def __init__(self, loop: Loop, policy: PathPolicy, folder: Folder) -> None:
        self.policy, self.folder = policy, folder
        self.vault = Vault(folder.store.folder.parent / "vault", folder.root)
        self.env_files = Globs(loop.rails.prod_env_files)
        self._protects_tests = isinstance(loop.protect, str)
        self._watched = (policy.forbidden, policy.protected, Globs([*policy.config_paths, *SETTINGS]))
        self.first = Baseline([], {}, {}, [], {})
        self.entries: list[str] = []  # as last listed
        self.now: Manifest = {}
        self.by_products: set[str] = set()  # watched files that checks made
        self._accounted: set[str] = set()  # the entries that are the user's, or the checks'
        self._first_tree = ""

    def begin(self, tree: str, recorded: Baseline | None = None) -> None:
        """Take the folder as the user's: as it is now, or as a crashed run recorded it."""
        folder, self._first_tree = self.folder, tree
        if recorded:
            self.first, self.entries = recorded, recorded.entries
            folder.first_modes, folder.empty_folders = recorded.modes, recorded.empty_folders
        else:
            self.entries = folder.mark_start()
            manifest = self.vault.keep(self._railed(self.entries), {})
            links = [folder.store.outer(path) for path, mode in folder.first_modes.items() if stat.S_ISLNK(mode)]
            links += [path for path, copy in manifest.items() if stat.S_ISLNK(copy.mode)]
            targets = {link: os.path.relpath(os.path.realpath(folder.root / link), folder.root) for link in links}
            self.first = Baseline(self.entries, manifest, folder.first_modes, folder.empty_folders, targets)
            self.first.inodes = {path: self._inode(path) for path in (entry.rstrip("/") for entry in self.entries)}
            manifest |= self.vault.keep(self._beyond_links(), manifest)
        self.now, self._accounted = self.first.manifest, set(self.first.entries)
        folder.leave_out(self.first.entries)

    def look(self) -> None:
        self.entries = self.folder.ignored()
        # What the user had ignored stays watched, even if the rule that ignored it is gone.
        watched = self._railed({*self.entries, *self.first.entries}) | self.first.manifest.keys()
        self.now = self.vault.keep(watched, self.now)

    def look_after_a_check(self) -> None:
        """What it added is a by-product, and no writer's doing."""
        entries, files = set(self.entries), self.now.keys()
        self.look()
        self._accounted |= set(self.entries) - entries
        self.by_products |= self.now.keys() - files - self.first.manifest.keys()

    @property
    def new_entries(self) -> list[str]:
        return [
            entry
            for entry in self.entries
            if entry not in self._accounted and self._accounted.isdisjoint(f"{name}/" for name in lineage(entry))
        ]

    @property
    def file_changes(self) -> list[Change]:
        return [change for change in differences(self.first.manifest, self.now) if change.path not in self.by_products]

    def changes(self, base: str) -> list[Change]:
        modes = self.folder.changed_modes()
        if modes:
            modes.difference_update(self.folder.store.paths(base, self.folder.tree))
        return [*self.file_changes, *(Change(path, "modified") for path in sorted(modes))]

    def through_links(self, changes: Iterable[Change]) -> Iterator[tuple[Change, str]]:
        """Each change again under the name of a link that leads to it, with its real path."""
        leading: dict[str, list[str]] = {}
        for link, target in self.first.links.items():
            leading.setdefault(target, []).append(link)
        for change in changes if leading else ():
            for above in lineage(change.path):
                for link in leading.get(above, ()):
                    # A link to a folder may be a mere convenience, so it counts only if a rail names it.
                    if above == change.path or self.policy.forbidden.names(link) or self.policy.protected.names(link):
                        yield Change(link + change.path[len(above) :], change.kind), change.path

    def first_content(self, path: str) -> bytes | None:
        copy = self.first.manifest.get(path)
        return (self.vault.folder / copy.digest).read_bytes() if copy and stat.S_ISREG(copy.mode) else None

    def restore(self, paths: Collection[str], aside: Path) -> None:
        self.vault.restore(paths, self.first.manifest, self.now, aside)
        self.by_products.difference_update(paths)
        self.look()

    def move_back(self, first: Baseline, paths: Collection[str]) -> None:
        """Before `paths` are put back: the user's ignored files that were moved along with them go home.

        No copy is kept of such files, and at their new place they may no longer be ignored.
        """
        root, folders = self.folder.root, {above for path in paths for above in [*lineage(path)][1:]}
        gone = {
            (inode, os.path.basename(path)): path
            for path, inode in first.inodes.items()
            if not os.path.lexists(root / path)
        }
        places = (entry.rstrip("/") for entry in (*paths, *self.folder.ignored())) if gone else ()
        for place in sorted({above for path in places for above in lineage(path)}):
            if os.path.dirname(place) not in folders:
                continue  # the user may have moved it there
            home = gone.pop((self._inode(place), os.path.basename(place)), None)
            if home and not (under_a_link(root, home) or under_a_link(root, place)):
                with suppress(OSError):  # the work may have put a file where its folder was
                    os.renames(root / place, root / home)

    def _inode(self, path: str) -> int:
        try:
            return os.lstat(self.folder.root / path).st_ino
        except OSError:
            return 0

    def _railed(self, entries: Iterable[str]) -> set[str]:
        root, listed = self.folder.root, list(entries)
        found = {
            entry
            for entry in listed
            if not entry.endswith("/") and (instructs_agents(entry) or self._steers_tests(entry))
        }
        reach = partial(reached, is_tracked=lambda name: name in self._tracked, files_at=partial(files_at, root))
        for globs in self._watched:
            found |= reach(globs, listed)
        # `.env` is also a usual name for a virtual environment.
        venvs = {entry for entry in listed if entry.endswith("/") and entry.split("/")[-2].startswith(".env")}
        return found | reach(self.env_files, set(listed) - venvs)

    def _steers_tests(self, path: str) -> bool:
        if not self._protects_tests:
            return False
        from nightrail.core.protect import steers_runner

        return steers_runner(path)

    def _beyond_links(self) -> list[str]:
        """The files outside the tree that a config or a railed link stands for."""
        policy, folder = self.policy, self.folder
        rails = (policy.is_forbidden, policy.protected.matches, self.env_files.matches)
        targets = [target for link, target in self.first.links.items() if any(railed(link) for railed in rails)]
        ignored = {entry.rstrip("/") for entry in self.entries}
        return [
            path
            for path in (*targets, *policy.config_paths)
            if (folder.store.inner(path).startswith("../") or not ignored.isdisjoint(lineage(path)))
            and (folder.root / path).is_file()
        ]

    @cached_property
    def _tracked(self) -> set[str]:
        """The folders that held real files at the start."""
        files = (path.rpartition("/") for path in self.folder.store.files(self._first_tree))
        folders = {folder for folder, _, name in files if name not in PLACEHOLDERS}
        return {above for folder in folders for above in lineage(folder)}
