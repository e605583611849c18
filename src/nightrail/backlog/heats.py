"""Heats: runs of several loops from one snapshot of the user's folder, each in a worktree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from os.path import relpath
from pathlib import Path

from nightrail.backlog.awake import kept_awake
from nightrail.backlog.heat_ids import heat_id
from nightrail.backlog.rounds import prepare
from nightrail.backlog.scratch import scratch_area
from nightrail.core.events import Origin
from nightrail.core.loop import Loop
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import Session, exclusive, header, in_place, store_of
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import new_run_id
from nightrail.journal.state import RunState
from nightrail.workspace.pool import Pool
from nightrail.workspace.sandbox import use_sandbox


class Track:
    """Each loop has a lane: its own worktree, with its own `setup`."""

    def __init__(self, workshops: Sequence[Workshop], pool: Pool, tree: str, head: str) -> None:
        self.tree, self._workshops, self._pool, self._head = tree, workshops, pool, head
        self._name, self._heats = new_run_id(), 0

    def run(self, lane: int, loop: Loop, origin: Origin, hooks: Hooks) -> RunState:
        """`loop` is the lane's own, or that with a lower budget."""
        workshop, slot = self._workshops[lane], self._pool[lane]
        self._heats += 1
        prepare(workshop, slot, self.tree, self.tree, self._head, lambda: hooks.stop.reason is not None)
        started = header(workshop.store.root, loop, origin, heat_id(self._name, self._heats))
        with Session(workshop, slot) as session:
            return drive(session.begin(started, hooks))


@contextmanager
def open_track(root: Path, loops: Sequence[Loop]) -> Iterator[Track]:
    store = store_of(root)
    with scratch_area(store) as area, kept_awake():
        # Each hides the hidden tests of all, or one config's agents could read another's.
        workshops = [
            reduce(Workshop.for_loop, [*loops, loop], Workshop(store, loop, use_sandbox(loop.sandbox.mode)))
            for loop in loops
        ]
        with exclusive(store), in_place(store, loops[0], workshops[0].sandboxed) as session:
            hidden = (path for path in workshops[0].hidden if path.is_relative_to(store.top))
            session.folder.leave_out(relpath(path, root) for path in hidden)
            tree = session.folder.begin(store.tracked_though_ignored)
        repository = store.repository
        head = repository.git.line("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1)) if repository else ""
        yield Track(workshops, Pool(store, area), tree, head)
