"""Worktrees for nodes that cannot use the user's folder. They are kept between runs, since a reset beats a checkout."""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from nightrail.core.globs import Globs, lineage
from nightrail.core.ignored import reached
from nightrail.core.loop import Workspace
from nightrail.workspace.folder import Folder, files_below
from nightrail.workspace.store import Store

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")


def carried(workspace: Workspace, ignored: Collection[str], root: Path) -> list[str]:
    """The ignored paths that a worktree is given: those that `carry` names, and the usual ones."""
    globs = Globs(workspace.carry)
    names = [entry.rstrip("/") for entry in ignored]
    usual = ("",) if workspace.setup else DEPENDENCY_FOLDERS  # `setup` makes its own
    whole = {
        name
        for name in names
        if globs.matches(name) or (last := name.rpartition("/")[2]) in usual or re.fullmatch(r"\.env(\..+)?", last)
    }
    rest = [entry for entry in ignored if entry.rstrip("/") not in whole]
    return sorted(whole | reached(globs, rest, is_tracked=bool, files_at=lambda path: files_at(root, path)))


def files_at(root: Path, path: str) -> list[str]:
    """The file itself, or those below the folder."""
    target = root / path
    if target.is_dir() and not target.is_symlink():
        return files_below(root, path)
    return [path] if os.path.lexists(target) else []


class Worktree(Folder):
    def __init__(self, store: Store, slot: Path) -> None:
        (slot / "work").mkdir(parents=True, exist_ok=True)
        super().__init__(store, slot / "work", slot / "index")
        self.borrowed: tuple[str, ...] = ()
        self.furnished = False
        self._base = ""

    def reset(self, tree: str, base: str) -> None:
        """Hold `tree`, in a throw-away repository whose HEAD is `base`, so that `git diff` shows the work."""
        if not self.tree:
            self.begin(())
            for entry in self.ignored():  # an earlier run's
                remove(self.root / entry)
        else:
            self.snapshot()
        self.checkout(tree)
        self.root.mkdir(parents=True, exist_ok=True)
        git_dir = self.top / ".git"
        if base != self._base or not (git_dir / "HEAD").is_file():
            remove(git_dir)
            (git_dir / "objects/info").mkdir(parents=True)
            (git_dir / "refs").mkdir()
            (git_dir / "objects/info/alternates").write_text(f"{self.store.objects}\n")
            (git_dir / "HEAD").write_text(f"{self.store.commit(base)}\n")
            shutil.copy2(self.index, git_dir / "index")
            self.git.but(GIT_INDEX_FILE=git_dir / "index").run("read-tree", "--reset", "-i", base)
            self._base = base

    def keep_as_furniture(self) -> None:
        """What `setup` has just made stays, and is not the work. What it changed is put back."""
        tree = self.tree
        made = [change.path for change in self.store.changes(tree, self.snapshot()) if change.kind == "added"]
        self.checkout(self.store.overlay(tree, self.tree, made))
        self.leave_out(made)
        self.assume(tree)

    def carry(self, paths: Iterable[str], *, mounted: bool) -> None:
        """Copy the files in. Dependency folders are too big for that: the sandbox mounts them, or they are linked."""
        borrowed = []
        for path in paths:
            source, target = self.store.root / path, self.root / path
            if not os.path.lexists(source) or any(
                (self.root / above).is_symlink() for above in list(lineage(path))[1:]
            ):
                continue
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir() and source.name in DEPENDENCY_FOLDERS:
                borrowed.append(self.store.inner(path))
                target.mkdir() if mounted else target.symlink_to(source)
            elif source.is_dir() and not source.is_symlink():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
            self.leave_out([path])
        self.borrowed = tuple(borrowed)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
