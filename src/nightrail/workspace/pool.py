"""A worktree for nodes that cannot use the user's folder. It is kept between runs, since a reset beats a checkout."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from nightrail.workspace.files import remove
from nightrail.workspace.folder import NOTES, Folder
from nightrail.workspace.furniture import Furniture
from nightrail.workspace.store import Store


class History(NamedTuple):
    """What a worktree's own throw-away repository shows of the user's."""

    common_dir: Path
    head: str


class Worktree(Folder):
    def __init__(self, store: Store, slot: Path) -> None:
        (slot / "work").mkdir(parents=True, exist_ok=True)
        super().__init__(store, slot / "work", slot / "index")
        self.furniture = Furniture(self, slot / "furniture.json")
        self.objects = slot / "history"  # where its repository finds the user's objects
        self.tenant = slot / "tenant"  # names the writer that is at work here, for after a crash
        self.swept = False  # whether no agent has worked here since it was last furnished

    def reset(self, tree: str, history: History | None) -> None:
        """Hold `tree` and the furniture, and nothing else."""
        self.tenant.unlink(missing_ok=True)
        self.first_modes, self.empty_folders = {}, []
        self.snapshot() if self.tree else self.begin()
        self.furniture.make_way(tree)
        self.checkout(tree)
        self.restore_modes(self.changed_modes())
        self.sweep(keep_notes=False)
        self._renew_repository(history)
        self.swept = False

    def sweep(self, *, keep_notes: bool = True) -> None:
        """Remove all that is neither in the last snapshot nor furniture: ignored files and empty folders too."""
        kept = [*self.furniture.paths, *(NOTES if keep_notes else ())]
        escaped = (re.sub(r"([\\*?\[ !#])", r"\\\1", self.store.inner(path)) for path in kept)
        self.git.run("clean", "-ffdxq", *(f"--exclude=/{path}" for path in escaped))
        self.root.mkdir(parents=True, exist_ok=True)

    def _renew_repository(self, history: History | None) -> None:
        """Agents may do what they like to this one: the runner reads nothing from it."""
        git_dir = self.top / ".git"
        remove(git_dir)
        remove(self.objects)
        (git_dir / "objects/info").mkdir(parents=True)
        (git_dir / "refs").mkdir()
        (git_dir / "HEAD").write_text(f"{history.head}\n" if history else "ref: refs/heads/main\n")
        if history is None:
            return
        self.objects.symlink_to(history.common_dir / "objects")
        (git_dir / "objects/info/alternates").write_text(f"{self.objects}\n")
        for name in ("shallow", "packed-refs", "refs/tags"):  # `git log` and `git describe` need these
            source = history.common_dir / name
            if source.exists():
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, git_dir / name)
        if self.index.exists():
            shutil.copy2(self.index, git_dir / "index")  # for the times in it, which make `git status` quick
        own = self.git.but(GIT_DIR=git_dir, GIT_INDEX_FILE=git_dir / "index")
        own.run("read-tree", "--reset", "-i", history.head)


class Pool:
    """Numbered worktrees, each made as it is first used."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._worktrees: dict[int, Worktree] = {}

    def __getitem__(self, number: int) -> Worktree:
        if number not in self._worktrees:
            self._worktrees[number] = Worktree(self._store, self._folder / str(number))
        return self._worktrees[number]

    def forget(self, number: int) -> Path:
        """Know nothing more of a worktree than its folder says. Returns that folder."""
        self._worktrees.pop(number, None)
        return self._folder / str(number)
