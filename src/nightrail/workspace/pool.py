"""A worktree for nodes that cannot use the user's folder. It is kept between runs, since a reset beats a checkout."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from nightrail.workspace.files import remove, under_a_link
from nightrail.workspace.folder import ANSWERS, NOTES, Folder
from nightrail.workspace.furniture import Furniture
from nightrail.workspace.git import Git, joined, split, submodules
from nightrail.workspace.pipes import special_files
from nightrail.workspace.store import Store

SHA256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectFormat = sha256\n"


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
        self.presented = ""  # the tree that was made ready for checks, until an agent works here
        self.deleted: set[str] = set()  # what its repository lists, and that tree lacks
        self._history: History | None = None

    def reset(self, tree: str, history: History | None) -> None:
        """Hold `tree` and the furniture, and nothing else."""
        self.tenant.unlink(missing_ok=True)
        remove(self.index.with_name(ANSWERS))
        self.first_modes, self.empty_folders = {}, []
        if not self.at_rest:
            self.snapshot() if self.tree else self.begin()
        self.at_rest = False
        self.furniture.make_way(tree)
        self.checkout(tree)
        self.restore_modes(self.changed_modes())
        self.sweep(keep_notes=False)
        self._renew_repository(history)
        self.swept, self.presented, self._history = False, "", history

    def mark_start(self) -> list[str]:
        """Work starts after a reset, which leaves no empty folder, and nothing ignored but the furniture."""
        self.first_modes = dict(self.traits.modes)
        return self.ignored() if self.furniture.paths else []

    def present(self, tree: str) -> None:
        """Before checks: be like a clone of the commit, where git knows the new files and modes are usual."""
        if self.presented == tree:
            return
        self.restore_modes(self.changed_modes())
        for name in self.nested_repositories:
            if not under_a_link(self.top, f"{name}.git"):
                remove(self.top / name / ".git")
        self._renew_repository(self._history)
        listed = split(self._own_git.run("ls-files", "-zt", "--others", "--deleted", *self._excluding(NOTES)))
        unknown, self.deleted = ({entry[2:] for entry in listed if entry[0] == tag} for tag in "?R")
        if self.deleted and (self.top / ".gitmodules").exists():  # a submodule that was never fetched has no folder
            self.deleted -= set(submodules(self._own_git))
        if new := unknown and unknown.intersection(map(self.store.inner, self.store.files(tree))):
            adding = ("add", "-N", "--force", "--ignore-errors", "--pathspec-from-file=-", "--pathspec-file-nul")
            self._own_git.but(GIT_LITERAL_PATHSPECS="1").run(*adding, stdin=joined(new), ok=(0, 1))
        self.presented = tree

    def sweep(self, *, keep_notes: bool = True) -> None:
        """Remove all that is neither in the last snapshot nor furniture: ignored files and empty folders too."""
        kept = {f"{self.top}/{self.store.inner(path)}" for path in self.furniture.paths} | {f"{self.top}/.git"}
        for path in special_files(self.top, kept):
            os.unlink(path)
        self.git.run("clean", "-ffdxq", *self._excluding(NOTES if keep_notes else ()))
        self.root.mkdir(parents=True, exist_ok=True)

    def _excluding(self, more: tuple[str, ...]) -> list[str]:
        """Options that make git pass over the furniture, and `more` paths."""
        paths = map(self.store.inner, (*self.furniture.paths, *more))
        return ["--exclude=/" + re.sub(r"([\\*?\[ !#])", r"\\\1", path) for path in paths]

    @property
    def _own_git(self) -> Git:
        """Only for a repository that has just been renewed: git would obey what an agent put in its config."""
        return self.git.but(GIT_DIR=self.top / ".git", GIT_INDEX_FILE=self.top / ".git/index")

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
        if (history.common_dir / "reftable").is_dir():
            users = Git(history.common_dir, {"GIT_DIR": str(history.common_dir)})
            tags = users.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
            (git_dir / "packed-refs").write_bytes(tags)
        if len(history.head) != len(self.tree):
            (git_dir / "config").write_text(SHA256)
        elif self.index.exists():
            shutil.copy2(self.index, git_dir / "index")  # for the times in it, which make `git status` quick
        self._own_git.run("read-tree", "--reset", "-i", history.head)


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
