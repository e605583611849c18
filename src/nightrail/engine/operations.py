"""What a caller can do in the user's folder: run, resume, replay and undo."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import structs

from nightrail.core.errors import NightrailError
from nightrail.core.events import Assignment, Origin, RunUndone
from nightrail.core.loop import Loop
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.pinned import Pinned
from nightrail.engine.recording import Recording
from nightrail.engine.recovery import Saved, go_on, recover, refuse_to_adopt, reopen
from nightrail.engine.session import config_paths, exclusive, header, in_place, store_of
from nightrail.journal.home import JOURNAL
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.workspace.sandbox import use_sandbox

Amend = Callable[[Loop, Origin], tuple[Loop, Origin]]


def run(loop: Loop, root: Path, origin: Origin, hooks: Hooks, assignment: Assignment | None = None) -> RunState:
    store, sandboxed = store_of(root), use_sandbox(loop.sandbox.mode)
    with exclusive(store), in_place(store, loop, sandboxed) as session:
        session.folder.begin(store.tracked_though_ignored)
        refuse_to_adopt(session, loop, origin)
        return drive(
            session.begin(structs.replace(header(root, loop, origin), assignment=assignment or Assignment()), hooks)
        )


def resume(run_folder: Path, root: Path, amend: Amend, answer: str | None, hooks: Hooks) -> RunState:
    """Go on with a run. `amend` may change its definition, as to raise a budget."""
    store = store_of(root)
    with exclusive(store):
        saved = _own(run_folder, "resume")
        loop, origin = amend(saved.loop, saved.state.started.origin)
        with in_place(store, loop, use_sandbox(loop.sandbox.mode), saved.excludes) as session:
            return go_on(session, saved, loop, origin, saved.state.assignment, hooks, answer)


def replay(run_folder: Path, loop: Loop, root: Path, origin: Origin, hooks: Hooks) -> RunState:
    """A new run of `loop`, which takes from an old run every answer whose prompt and tree are the same."""
    store, sandboxed = store_of(root), use_sandbox(loop.sandbox.mode)
    with exclusive(store), in_place(store, loop, sandboxed) as session:
        saved, folder = _own(run_folder, "replay"), session.folder
        now = folder.begin(store.tracked_though_ignored)
        configs = [*saved.pinned.config_paths, *config_paths(root, origin)]

        @cache
        def with_present_config(tree: str) -> str:
            return store.overlay(tree, now, configs)

        if now in map(with_present_config, (saved.state.tree, saved.state.folder)):
            folder.leave_out(folder.ignored())
            folder.checkout(with_present_config(saved.state.base))
        recording = Recording(Reader(run_folder / JOURNAL).events(), with_present_config)
        return drive(
            session.begin(structs.replace(header(root, loop, origin), replay_of=run_folder.name), hooks), recording
        )


def undo(run_folder: Path, root: Path) -> RunUndone:
    """Take back a run's changes, and nothing else."""
    store = store_of(root)
    with exclusive(store):
        saved = _own(run_folder, "undo")
        with in_place(store, saved.loop, True, saved.excludes) as session:  # no node will run, so none needs a guard
            checkout, state = reopen(session, saved, saved.loop, Origin(), (), Hooks()).checkout, saved.state
            if not state.ended_cleanly:
                recover(checkout)
                checkout.close()
            edits, ignored = Pinned.load(run_folder).edits, checkout.ignored
            watched = ignored.vault.keep(edits, ignored.now)
            if later := [path for path, (_, left) in edits.items() if (left or ())[:2] != watched.get(path, ())[:2]]:
                raise NightrailError(f"nothing was undone: {', '.join(later)} changed in the run, and again since")
            now = tree = checkout.tree = session.folder.tree
            for before, after in reversed([*state.stretches, (state.stretch_start, state.tree)]):
                merged = store.merge(after, tree, before)
                if merged is None:
                    both = sorted(set(store.paths(before, after)).intersection(store.paths(after, tree)))
                    raise NightrailError(
                        f"nothing was undone: later work conflicts with the run's changes in {', '.join(both)}. "
                        f"See them with: nightrail diff {run_folder.name}"
                    )
                tree = merged
            first, folder = saved.pinned.baseline, session.folder
            assert first
            folder.first_modes, folder.empty_folders = first.modes, first.empty_folders
            ignored.move_back(first, store.paths(now, tree))
            checkout.hold(tree, "in the way of the undo")
            ignored.vault.restore(
                edits, {path: old for path, (old, _) in edits.items() if old}, watched, run_folder / "undone"
            )
            undone = RunUndone(kept=now, paths=(*store.paths(now, tree), *edits))
            checkout.run.emit(undone)
            return undone


def _own(run_folder: Path, verb: str) -> Saved:
    """A run that was made in the user's folder."""
    name, state = run_folder.name, Reader(run_folder / JOURNAL).fold()
    if state.started.kind != "run":
        cure = (
            "Its commits are on the backlog's branch."
            if verb == "undo"
            else "To go on with the backlog: nightrail work"
        )
        raise NightrailError(
            f"cannot {verb} {name}: it is a {state.started.kind}, which left this folder alone. {cure}"
        )
    if state.undone and verb != "replay":
        raise NightrailError(f"run {name} has been undone. To bring its work back: nightrail replay {name}")
    return Saved.load(run_folder)
