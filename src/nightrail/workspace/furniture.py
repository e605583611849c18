"""The ignored files that a worktree needs: those carried from the user's folder, and those that `setup` makes."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nightrail.core.errors import NightrailError
from nightrail.core.globs import Globs
from nightrail.core.ignored import reached
from nightrail.core.instructions import instructs_agents
from nightrail.core.loop import Workspace
from nightrail.workspace.editable import relocate
from nightrail.workspace.files import files_at, remove, replace_with, under_a_link
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import GitError

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")
DEPENDENCIES = r"(^|/)(node_modules|\.?venv|vendor|\.bundle|\.yarn|\.pnp\.\w+|[^/]+\.egg-info)(/|$)"
ENV_FILE = r"(^|/)\.env(\.[^/]+)?$"
VOLATILE = {"__pycache__", ".cache", ".tmp", ".vite", ".vite-temp"}  # tools write these as they run
MANIFEST = (
    r"(^|/)(package(-lock)?\.json|pnpm-lock\.yaml|pyproject\.toml|setup\.(py|cfg)|Pipfile|Gemfile|Cargo\.toml"
    r"|go\.(mod|sum)|[^/]*\.prisma|pom\.xml|build\.gradle(\.kts)?|composer\.json"
    r"|[^/]*\.lockb?|(requirements|constraints).*\.(txt|in))$"
)


class Supplies(NamedTuple):
    """What every worktree of a project is given."""

    copied: tuple[str, ...]
    borrowed: tuple[str, ...]  # too big to copy, where a sandbox can mount them read-only
    setup: str | None
    mounted: bool
    key: str  # changes when any of that does

    @classmethod
    def of(
        cls, workspace: Workspace, root: Path, ignored: Collection[str], submodules: Collection[str], mounted: bool
    ) -> "Supplies":
        carried = carried_by(workspace, root, ignored) | set(submodules)
        folders = {name for name in carried if _is_dependency_folder(name)} | set(submodules)
        borrowed = sorted(folders) if mounted and not workspace.setup else []  # `setup` writes to them
        copied = sorted(carried.difference(borrowed))
        key = json.dumps([workspace.setup, mounted, borrowed, fingerprint(root, copied)])
        return cls(tuple(copied), tuple(borrowed), workspace.setup, mounted, key)


def carried_by(workspace: Workspace, root: Path, ignored: Collection[str]) -> set[str]:
    globs = Globs(workspace.carry)
    names = [entry.rstrip("/") for entry in ignored if not instructs_agents(entry.rstrip("/"))]
    whole = {name for name in names if _is_dependency_folder(name) or globs.matches(name) or re.search(ENV_FILE, name)}
    rest = [entry for entry in ignored if entry.rstrip("/") not in whole]
    return whole | reached(globs, rest, is_tracked=bool, files_at=partial(files_at, root))


def _is_dependency_folder(path: str) -> bool:
    return path.rpartition("/")[2] in DEPENDENCY_FOLDERS


class Furniture:
    def __init__(self, folder: Folder, record: Path) -> None:
        self.folder, self._record = folder, record
        self.paths: list[str] = []
        self._key = self._tree = self._fingerprint = ""
        self._on_work = False  # `setup` saw work that may never land
        with suppress(OSError, ValueError):
            self.paths, self._key, self._tree, self._fingerprint, self._on_work = json.loads(record.read_bytes())
        folder.leave_out(self.paths)

    def make_way(self, tree: str) -> None:
        """Before a checkout of `tree`, which may now track a path that was furniture."""
        inner = [f":(literal){self.folder.store.inner(path)}" for path in self.paths]
        if inner and self.folder.store.git.run("ls-tree", tree, "--", *inner):
            self._clear()

    def is_sound(self, supplies: Supplies, on_work: bool) -> bool:
        """Whether it is as it was installed, and still right for the tree that the worktree holds."""
        if self._key != supplies.key or self._fingerprint != fingerprint(self.folder.root, self.paths):
            return False
        if not supplies.setup or self._tree == self.folder.tree:
            return True
        # What `setup` makes outside the dependency folders is generated or built, and could come from any file.
        built = [path for path in self.paths if path not in supplies.copied and not re.search(DEPENDENCIES, path)]
        try:
            changed = self.folder.store.paths(self._tree, self.folder.tree)
        except GitError:
            return False  # the tree that it was made for has been pruned
        return not (built or (self._on_work and not on_work) or any(re.search(MANIFEST, path) for path in changed))

    def _clear(self) -> None:
        self._record.unlink(missing_ok=True)
        for path in self.paths:
            if not under_a_link(self.folder.root, path):
                remove(self.folder.root / path)
        self.folder.let_in(self.paths)
        self.paths, self._key = [], ""

    def install(self, supplies: Supplies, on_work: bool, run_setup: Callable[[str], None]) -> None:
        folder, store, tree = self.folder, self.folder.store, self.folder.tree
        self._clear()
        for path in supplies.copied:
            if (store.root / path).exists() and not (
                os.path.lexists(folder.root / path) or under_a_link(folder.root, path)
            ):
                self._note([path])
                _copy(store.root / path, folder.root / path)
                if not supplies.mounted:
                    relocate(folder.root / path, store.top, folder.top)
        if supplies.setup:
            try:
                run_setup(supplies.setup)
            finally:
                # What it made stays, and is not the work. What it changed is put back.
                made = [change.path for change in store.changes(tree, folder.snapshot()) if change.kind == "added"]
                folder.checkout(store.overlay(tree, folder.tree, made))
                folder.assume(tree)
                self._note([*made, *(entry.rstrip("/") for entry in folder.ignored() if "__pycache__" not in entry)])
        self._key, self._tree, self._fingerprint = supplies.key, tree, fingerprint(folder.root, self.paths)
        self._on_work = on_work
        replace_with(self._record, json.dumps([self.paths, self._key, tree, self._fingerprint, on_work]).encode())

    def _note(self, paths: Iterable[str]) -> None:
        self.paths = sorted({*self.paths, *paths})
        self.folder.leave_out(self.paths)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # cp is many times faster than shutil on a large folder, and clones blocks where the file system can.
    done = subprocess.run(["cp", "-a", source.resolve(), target], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise NightrailError(f"cannot carry {source} into a worktree: {done.stderr.strip()[-500:]}")


def fingerprint(root: Path, paths: Iterable[str]) -> str:
    digest = hashlib.sha256()
    pending = [f"{root}/{path}" for path in sorted(paths)]
    while pending:
        path = pending.pop()
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.isdir(path) and not os.path.islink(path):
                pending += sorted(f"{path}/{name}" for name in os.listdir(path) if name not in VOLATILE)
            else:
                status = os.lstat(path)
                digest.update(os.fsencode(f"{path} {status.st_ino} {status.st_size} {status.st_ctime_ns}\0"))
    return digest.hexdigest()
