"""Opening a run, new or old, in the user's folder or in a worktree: the engine's parts put together."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec import structs

from nightrail.core.events import FORMAT, Origin, RunStarted
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy
from nightrail.engine.checkout import Checkout
from nightrail.engine.context import Hooks, Run
from nightrail.engine.ignored_files import IgnoredFiles
from nightrail.engine.pinned import Pinned, redacted
from nightrail.engine.rails import Rails
from nightrail.engine.sites import Sites
from nightrail.engine.workshop import Workshop
from nightrail.journal import home
from nightrail.journal.lock import at_work, holding
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.files import own_output_files, remove
from nightrail.workspace.folder import Folder
from nightrail.workspace.store import Store


def store_of(root: Path) -> Store:
    return Store(home.workspace_folder(root) / "git", root)


def header(root: Path, loop: Loop, origin: Origin, run_id: str | None = None) -> RunStarted:
    """The first event of a run, but for its tree."""
    return RunStarted(
        format=FORMAT, run_id=run_id or home.new_run_id(), root=str(root), loop=loop, origin=origin, tree=""
    )


def config_paths(root: Path, origin: Origin) -> list[str]:
    """The config files as the rails name them: each path as given, and what it links to."""
    configs = [Path(path) for path in (origin.config, *origin.guarded) if path]
    return [
        os.path.relpath(place, root)
        for each in configs
        for place in (each.parent.resolve() / each.name, each.resolve())
    ]


class Session:
    """One run's hold on a folder. Leaving it as a context closes the run's journal and frees its lock."""

    def __init__(self, workshop: Workshop, folder: Folder) -> None:
        self.workshop, self.folder, self.store = workshop, folder, workshop.store
        self._stack = ExitStack()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def begin(self, started: RunStarted, hooks: Hooks) -> Sites:
        """Begin a run from what the folder holds. A trial leaves no record."""
        root, loop = self.store.root, started.loop
        runs = self.store.folder.parent / "trials" if started.kind == "trial" else self.workshop.runs
        run_folder = home.make_private(runs / started.run_id)
        if started.kind == "trial":
            self._stack.callback(remove, run_folder)
        self.hold(run_folder)
        ignored = self.watch(loop, config_paths(root, started.origin), started.assignment.granted)
        ignored.begin(self.folder.tree)
        self.pin(loop, ignored, run_folder)
        journal = Journal(Reader(run_folder / home.JOURNAL), 0)
        started = journal.append(
            structs.replace(started, loop=redacted(loop), tree=self.folder.tree, sandboxed=self.workshop.sandboxed)
        )
        sites = self.assemble(loop, RunState.begin(started), journal, ignored, hooks)
        sites.checkout.open()
        sites.run.announce()
        return sites

    def hold(self, run_folder: Path) -> None:
        self._stack.enter_context(at_work(run_folder))

    def watch(self, loop: Loop, configs: list[str], granted: tuple[str, ...]) -> IgnoredFiles:
        return IgnoredFiles(loop, PathPolicy(loop, configs, granted), self.folder)

    def pin(self, loop: Loop, ignored: IgnoredFiles, run_folder: Path, earlier: Pinned | None = None) -> None:
        env = {name: agent.env for name, agent in loop.agents.items()}
        configs = list(ignored.policy.config_paths)
        Pinned(env, configs, self.store.excludes, ignored.first, earlier.edits if earlier else {}).save(run_folder)

    def assemble(self, loop: Loop, state: RunState, journal: Journal, ignored: IgnoredFiles, hooks: Hooks) -> Sites:
        self._stack.callback(journal.close, state)
        run = Run(loop, state, journal, self.workshop, hooks)
        return Sites(run, Checkout(run, self.folder, Rails(run, ignored)))


@contextmanager
def exclusive(store: Store) -> Iterator[None]:
    """Be the only run in the user's checkout."""
    lock = home.lock_file(store.top)
    home.make_private(lock.parent)
    with holding(lock, f"another run is at work in {store.top}. See it with: nightrail status"):
        yield


def in_place(store: Store, loop: Loop, sandboxed: bool, excludes: bytes | None = None) -> Session:
    """A session in the user's folder, whose snapshots hold no hidden tests, nor nightrail's own state and output."""
    home.make_private(store.folder)
    workshop = Workshop(store, loop, sandboxed)
    store.open(excludes)
    folder = Folder(store, store.top, store.folder / "index")
    private = [
        path for path in (*workshop.hidden, home.state_home(), *own_output_files()) if path.is_relative_to(store.top)
    ]
    folder.leave_out(os.path.relpath(path, store.root) for path in private)
    return Session(workshop, folder)
