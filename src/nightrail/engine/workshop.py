"""What a loop's nodes work in: the sandbox around a folder, and worktrees with all that the project needs."""

import os
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path

from nightrail.core.digest import ESCAPES
from nightrail.core.errors import ConfigError
from nightrail.core.globs import WILDCARD, Globs
from nightrail.core.graph import Step, nodes_of
from nightrail.core.interlocks import searchable
from nightrail.core.loop import Loop
from nightrail.engine.hidden import hidden_folders, leaks
from nightrail.journal.home import refuse_unusable_home, runs_folder, state_home
from nightrail.workspace.cargo import own_build_folders
from nightrail.workspace.editable import turned, variables_for
from nightrail.workspace.folder import Folder, list_ignored
from nightrail.workspace.furniture import Supplies
from nightrail.workspace.git import split, submodules
from nightrail.workspace.jail import Jail
from nightrail.workspace.pool import History, Worktree
from nightrail.workspace.process import supervise
from nightrail.workspace.sandbox import refusal_hint
from nightrail.workspace.store import Store

SETUP_SECONDS = 3600
SETUP_TAIL_BYTES = 4000


class SetupFailed(ConfigError):
    """`workspace.setup` did not succeed."""


class Workshop:
    def __init__(self, store: Store, loop: Loop, sandboxed: bool, *, from_commits: bool = False) -> None:
        """`from_commits` says that its trees are those of commits, which lack the files of submodules."""
        refuse_unusable_home()
        self.store, self.loop, self.sandboxed, self._from_commits = store, loop, sandboxed, from_commits
        self.hidden = hidden_folders(loop, store, sandboxed)
        self._leaks = leaks(self.hidden, store)
        self.runs = runs_folder(store.root)
        self.logs = store.folder.parent / "logs"  # the only state that agents may read
        self.logs.mkdir(parents=True, exist_ok=True)
        self._variables: dict[Path, dict[str, str]] = {}

    def for_loop(self, loop: Loop) -> "Workshop":
        """The same worktrees for another loop, which hides its own tests as well as these."""
        other = copy(self)
        other.loop, other.supplies = loop, self.supplies
        other.hidden = [*self.hidden, *hidden_folders(loop, self.store, self.sandboxed)]
        other._leaks = leaks(other.hidden, self.store)
        return other

    @cached_property
    def supplies(self) -> Supplies:
        store, repository = self.store, self.store.repository
        git = repository.git if repository else store.git.but(store.top, GIT_WORK_TREE=store.top)
        lacking = list(map(store.outer, submodules(git))) if self._from_commits else []
        return Supplies.of(self.loop.workspace, store.root, list_ignored(git, store), lacking, self.sandboxed)

    def reset(self, worktree: Worktree, tree: str, head: str | None = None) -> None:
        """Make a worktree hold `tree`, with the commit `head`, or else the user's HEAD, as its history."""
        repository = None if self._leaks else self.store.repository
        head = repository and (head or repository.git.line("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)))
        worktree.reset(tree, History(repository.common_dir, head) if repository and head else None)

    def furnish(self, worktree: Worktree, base: str, stopped: Callable[[], bool]) -> None:
        """Leave in the worktree no ignored file but those that are carried, or that `setup` makes."""

        def run_setup(command: str) -> None:
            tail = bytearray()

            def keep(chunk: bytes) -> None:
                tail[:] = (tail + chunk)[-SETUP_TAIL_BYTES:]

            env = os.environ | self.variables(worktree) | {"NIGHTRAIL_NODE": "setup"}
            argv, jail = ["/bin/sh", "-c", self.command(worktree, command)], self.jail(worktree, None)
            ended = supervise(
                argv, cwd=worktree.root, env=env, on_stdout=keep, timeout=SETUP_SECONDS, stopped=stopped, jail=jail
            )
            if ended.code or ended.ended_by != "exit":
                output = ESCAPES.sub("", tail.decode(errors="replace")).strip()
                how = f"exit {ended.code}" if ended.ended_by == "exit" else ended.ended_by
                hint = (jail and refusal_hint(output)) or ""
                raise SetupFailed(f"workspace.setup failed ({how}):\n{output}\n{hint}".strip())

        on_work = worktree.tree != base
        if not worktree.furniture.is_sound(self.supplies, on_work):
            worktree.furniture.install(self.supplies, on_work, run_setup)
        worktree.swept = True

    def variables(self, folder: Folder) -> dict[str, str]:
        """What keeps a worktree's commands to the worktree. In the sandbox it lies at the project's own path."""
        if not isinstance(folder, Worktree):
            return {}
        if folder.top not in self._variables:
            store, commands = self.store, [node.run for node in nodes_of(self.loop).values() if node.run]
            variables = own_build_folders(store.root, store.top, store.top if self.sandboxed else folder.top)
            paths = {} if self.sandboxed else variables_for(store.top, folder.top, commands)
            self._variables[folder.top] = variables | paths
        return self._variables[folder.top]

    def command(self, folder: Folder, command: str) -> str:
        """A command that names the project by its full path means the folder that it is run in."""
        return (
            command if self.sandboxed or folder.top == self.store.top else turned(command, self.store.top, folder.top)
        )

    def env_files(self) -> Iterator[tuple[str, str]]:
        """The env files of the user's own folder, with their text, whether or not a worktree would get them."""
        store, globs = self.store, Globs(self.loop.rails.prod_env_files)
        names = list(globs.patterns)
        if store.repository and any(map(WILDCARD.search, names)):
            untracked = split(store.repository.git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
            names += filter(globs.matches, [*map(store.outer, untracked), *list_ignored(store.repository.git, store)])
        return ((name, searchable((store.root / name).read_bytes())) for name in names if (store.root / name).is_file())

    def jail(self, folder: Folder, step: Step | None) -> Jail | None:
        if not self.sandboxed:
            return None
        store, repository = self.store, self.store.repository
        own = [(store.root / Path(step.node.hidden).expanduser()).resolve()] if step and step.node.hidden else []
        borrowed, lent = [], []
        if isinstance(folder, Worktree):
            borrowed = [
                *map(store.inner, self.supplies.borrowed),
                *(str(path.relative_to(store.top)) for path in own if path.is_relative_to(store.top)),
            ]
            lent = [folder.objects] if folder.objects.exists() else []
        return Jail(
            project=store.top,
            folder=folder.top,
            read_only=step is not None and step.kind not in ("writer", "check"),
            git_dirs=(store.top / ".git", repository.git_dir, repository.common_dir) if repository else (),
            nested=tuple(f"{path}.git" for path in folder.own_repositories),
            borrowed=tuple(borrowed),
            lent=tuple(lent),
            writable=tuple(store.root / Path(path).expanduser() for path in self.loop.sandbox.writable),
            readable=(self.logs, *own),
            hidden=(state_home(), *self._leaks, *(path for path in self.hidden if path not in own)),
        )
