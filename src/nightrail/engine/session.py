"""Opening a run, new or old: the locks, the first snapshot, and the engine's parts put together."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nightrail.core.events import FORMAT, Origin, RunStarted
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy
from nightrail.engine.checkout import Checkout
from nightrail.engine.context import Hooks, Run
from nightrail.engine.hidden import hidden_folders, leaks
from nightrail.engine.ignored_files import IgnoredFiles
from nightrail.engine.pinned import Pinned, redacted
from nightrail.engine.rails import Rails
from nightrail.engine.sites import Sites
from nightrail.journal import home
from nightrail.journal.lock import ALIVE, holding
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.folder import IGNORED, Folder
from nightrail.workspace.git import split
from nightrail.workspace.store import Store
from nightrail.workspace.vault import Vault


def store_of(root: Path) -> Store:
    return Store(home.workspace_folder(root) / "git", root)


class Session:
    """One process's hold on a project."""

    def __init__(self, root: Path, stack: ExitStack) -> None:
        self.root, self.stack = root, stack
        self.store = store_of(root)
        lock = home.lock_file(self.store.top)
        home.make_private(lock.parent)
        stack.enter_context(holding(lock, f"another run is at work in {self.store.top}. See it with: nightrail status"))
        home.make_private(self.store.folder)
        self.folder = Folder(self.store, self.store.top, self.store.folder / "index")
        self.hidden: list[Path] = []
        self._excludes = b""

    def survey(self, loop: Loop, sandboxed: bool, excludes: bytes | None = None) -> None:
        """Get ready to take snapshots, which hold no hidden tests and none of nightrail's own state."""
        self.hidden = hidden_folders(loop, self.store, sandboxed)
        self._excludes = self.store.open(excludes)
        private = [path for path in (*self.hidden, home.state_home()) if path.is_relative_to(self.store.top)]
        self.folder.leave_out(os.path.relpath(path, self.root) for path in private)

    def first_snapshot(self) -> str:
        repository = self.store.repository
        return self.folder.begin(split(repository.git.run("ls-files", "--cached", *IGNORED)) if repository else ())

    def begin(
        self,
        loop: Loop,
        origin: Origin,
        hooks: Hooks,
        sandboxed: bool,
        replay_of: str | None = None,
        trial: bool = False,
    ) -> Sites:
        """Begin a run from what the folder holds. A trial is not listed among the project's runs."""
        runs = self.store.folder.parent / "trials" if trial else home.runs_folder(self.root)
        run_folder = home.make_private(runs / home.new_run_id())
        self.stack.enter_context(holding(run_folder / ALIVE, "the run is in use"))
        ignored = self.watch(loop, config_paths(self.root, origin))
        ignored.begin(self.folder.tree)
        self.pin(loop, ignored, run_folder)
        journal = Journal(Reader(run_folder / home.JOURNAL), 0)
        started = journal.append(
            RunStarted(
                format=FORMAT,
                run_id=run_folder.name,
                root=str(self.root),
                loop=redacted(loop),
                tree=self.folder.tree,
                origin=origin,
                replay_of=replay_of,
                sandboxed=sandboxed,
            )
        )
        sites = self.assemble(loop, RunState.begin(started), journal, ignored, hooks)
        sites.checkout.guard_repository()
        if hooks.on_event:
            hooks.on_event(started)
        return sites

    def watch(self, loop: Loop, configs: list[str]) -> IgnoredFiles:
        return IgnoredFiles(
            loop, PathPolicy(loop, configs), self.folder, Vault(self.store.folder.parent / "vault", self.root)
        )

    def pin(self, loop: Loop, ignored: IgnoredFiles, run_folder: Path) -> None:
        env = {name: agent.env for name, agent in loop.agents.items()}
        configs = list(ignored.policy.config_paths)
        Pinned(env, configs, self._excludes, sorted(ignored.first_entries), ignored.first).save(run_folder)

    def assemble(self, loop: Loop, state: RunState, journal: Journal, ignored: IgnoredFiles, hooks: Hooks) -> Sites:
        self.stack.callback(journal.close, state)
        if hooks.on_state:
            hooks.on_state(state)
        run = Run(loop, state, journal, self.store, hooks)
        checkout = Checkout(run, self.folder, Rails(run, ignored))
        return Sites(run, checkout, (*self.hidden, *leaks(self.hidden, self.store)))


def config_paths(root: Path, origin: Origin) -> list[str]:
    """The config file as the rails name it: the path given, and what it links to."""
    config = origin.config and Path(origin.config)
    places = [config.parent.resolve() / config.name, config.resolve()] if config else []
    return [os.path.relpath(place, root) for place in places]


@contextmanager
def open_session(root: Path) -> Iterator[Session]:
    with ExitStack() as stack:
        yield Session(root, stack)
