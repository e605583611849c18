"""What a caller can do with a project: run, resume, replay and undo."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from nightrail.core.errors import NightrailError
from nightrail.core.events import Origin, RunResumed, RunUndone
from nightrail.core.loop import Loop
from nightrail.engine.context import Hooks
from nightrail.engine.loop import RunLoop
from nightrail.engine.nodes import Nodes
from nightrail.engine.pinned import Pinned, redacted, with_env
from nightrail.engine.recording import Recording
from nightrail.engine.recovery import recover
from nightrail.engine.session import Session, config_paths, open_session
from nightrail.engine.sites import Sites
from nightrail.journal.home import JOURNAL
from nightrail.journal.lock import ALIVE, holding
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.sandbox import use_sandbox

Amend = Callable[[Loop, Origin], tuple[Loop, Origin]]


def run(loop: Loop, root: Path, origin: Origin, hooks: Hooks) -> RunState:
    sandboxed = use_sandbox(loop.sandbox.mode)
    with open_session(root) as session:
        session.survey(loop, sandboxed)
        session.first_snapshot()
        return _drive(session.begin(loop, origin, hooks, sandboxed), Recording())


def resume(run_folder: Path, root: Path, amend: Amend, answer: str | None, hooks: Hooks) -> RunState:
    """Go on with a run. `amend` may change its definition, as to raise a budget."""
    with open_session(root) as session:
        sites, sandboxed = _reopen(session, run_folder, amend, hooks)
        run = sites.run
        if run.state.undone:
            raise NightrailError(
                f"run {run_folder.name} was undone. Start a new one, or: nightrail replay {run_folder.name}"
            )
        recover(sites.checkout)
        session.pin(run.loop, sites.checkout.ignored, run_folder)
        run.emit(RunResumed(loop=redacted(run.loop), answer=answer, sandboxed=sandboxed))
        sites.checkout.guard_repository()
        return _drive(sites, Recording())


def replay(run_folder: Path, loop: Loop, root: Path, origin: Origin, hooks: Hooks) -> RunState:
    """A new run of `loop`, which takes from an old run every answer whose prompt and tree are the same."""
    sandboxed = use_sandbox(loop.sandbox.mode)
    with open_session(root) as session:
        old = Reader(run_folder / JOURNAL).fold()
        session.survey(loop, sandboxed)
        now, store = session.first_snapshot(), session.store
        configs = [*Pinned.load(run_folder).config_paths, *config_paths(root, origin)]

        @cache
        def with_present_config(tree: str) -> str:
            return store.overlay(tree, now, configs)

        if now in map(with_present_config, (old.tree, old.folder)):
            session.folder.leave_out(session.folder.ignored())
            session.folder.checkout(with_present_config(old.base))
        recording = Recording(Reader(run_folder / JOURNAL).events(), with_present_config)
        return _drive(session.begin(loop, origin, hooks, sandboxed, run_folder.name), recording)


def undo(run_folder: Path, root: Path) -> RunUndone:
    """Take back a run's changes, and nothing else."""
    with open_session(root) as session:
        sites, _ = _reopen(session, run_folder, None, Hooks())
        run, state, store, folder = sites.run, sites.run.state, session.store, session.folder
        if state.undone:
            raise NightrailError(f"run {run_folder.name} has been undone already")
        if not state.ended_cleanly:
            recover(sites.checkout)
        now = tree = folder.tree
        for before, after in reversed([*state.stretches, (state.stretch_start, state.tree)]):
            merged = store.merge(after, tree, before)
            if merged is None:
                both = sorted(set(store.paths(before, after)).intersection(store.paths(after, tree)))
                raise NightrailError(
                    f"nothing was undone: later work conflicts with the run's changes in {', '.join(both)}. "
                    f"See them with: nightrail diff {run_folder.name}"
                )
            tree = merged
        sites.checkout.tree = now
        sites.checkout.hold(tree, "in the way of the undo")
        undone = RunUndone(kept=now, paths=store.paths(now, tree))
        run.emit(undone)
        return undone


def _reopen(session: Session, run_folder: Path, amend: Amend | None, hooks: Hooks) -> tuple[Sites, bool]:
    session.stack.enter_context(holding(run_folder / ALIVE, f"run {run_folder.name} is still running"))
    reader = Reader(run_folder / JOURNAL)
    state, pinned = reader.fold(), Pinned.load(run_folder)
    loop = with_env(state.loop, pinned.env)
    loop, origin = amend(loop, state.started.origin) if amend else (loop, Origin())
    sandboxed = use_sandbox(loop.sandbox.mode) if amend else True  # with no node to run, none needs guarding
    session.survey(loop, sandboxed, None if state.ended_cleanly else pinned.excludes)
    session.folder.assume(state.folder)
    ignored = session.watch(loop, [*pinned.config_paths, *config_paths(session.root, origin)])
    if state.ended_cleanly:
        session.folder.snapshot_work(state.base)
        ignored.begin(state.base)
    else:
        ignored.begin(state.base, pinned.ignored, pinned.manifest)
    return session.assemble(loop, state, Journal(reader, state.seq), ignored, hooks), sandboxed


def definition(run_folder: Path, state: RunState) -> Loop:
    return with_env(state.loop, Pinned.load(run_folder).env)


def _drive(sites: Sites, recording: Recording) -> RunState:
    RunLoop(Nodes(sites, recording)).drive()
    return sites.run.state
