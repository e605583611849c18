"""Coming back to a run: whose are the changes made in the folder since it was last seen?"""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from nightrail.core.change import Change
from nightrail.core.errors import NightrailError
from nightrail.core.events import Assignment, CallUsage, Dropped, Origin, RunResumed
from nightrail.core.globs import lineage
from nightrail.core.graph import KINDS, Graph
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.answers import kept_answers
from nightrail.engine.checkout import AT_WORK, Checkout
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.pinned import Pinned, redacted, with_env
from nightrail.engine.session import Session, config_paths
from nightrail.engine.sites import Sites
from nightrail.journal.home import JOURNAL, runs_folder
from nightrail.journal.lock import ALIVE
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.pool import Worktree

LAST_BREATH_NS = 500_000_000  # how long after the runner's last sign of life its nodes may still have been writing


class Saved(NamedTuple):
    """A run as its journal has it."""

    reader: Reader
    state: RunState
    pinned: Pinned

    @classmethod
    def load(cls, run_folder: Path) -> "Saved":
        reader = Reader(run_folder / JOURNAL)
        return cls(reader, reader.fold(), Pinned.load(run_folder))

    @property
    def loop(self) -> Loop:
        return with_env(self.state.given, self.pinned.env)

    @property
    def excludes(self) -> bytes | None:
        """After a crash, the ignore rules of the start still hold: the agent may have changed them since."""
        return None if self.state.ended_cleanly else self.pinned.excludes


def reopen(session: Session, saved: Saved, loop: Loop, origin: Origin, granted: tuple[str, ...], hooks: Hooks) -> Sites:
    reader, state, pinned = saved
    session.hold(reader.path.parent)
    session.folder.assume(state.folder)
    ignored = session.watch(loop, [*pinned.config_paths, *config_paths(session.store.root, origin)], granted)
    if state.ended_cleanly:
        session.folder.snapshot_work(state.base)
        ignored.begin(state.base)
    else:
        ignored.begin(state.base, pinned.baseline)
    return session.assemble(loop, state, Journal(reader, state.seq), ignored, hooks)


def go_on(
    session: Session,
    saved: Saved,
    loop: Loop,
    origin: Origin,
    assignment: Assignment,
    hooks: Hooks,
    answer: str | None = None,
) -> RunState:
    sites = reopen(session, saved, loop, origin, assignment.granted, hooks)
    run = sites.run
    recover(sites.checkout)
    session.pin(loop, sites.checkout.ignored, run.folder, saved.pinned)
    run.emit(
        RunResumed(loop=redacted(loop), assignment=assignment, answer=answer, sandboxed=session.workshop.sandboxed)
    )
    sites.checkout.open()
    return drive(sites)


def recover(checkout: Checkout) -> None:
    """Account for every change, then bring the folder to the run's tree."""
    run, state, store = checkout.run, checkout.run.state, checkout.run.store
    seen, crashed = state.folder, not state.ended_cleanly
    now = checkout.capture() if crashed else checkout.folder.tree
    # A path that already matches the run's tree was on its way there.
    changed = set(store.paths(seen, now)).intersection(store.paths(state.tree, now))
    changes = [change for change in store.changes(seen, now) if change.path in changed]
    suspects = _suspects(checkout, changes) if crashed and state.running else set()
    checkout.take_in("user", seen, now, sorted(changed - suspects))
    inside = [started for started in state.running.values() if started.in_place]
    writer = next((started.node for started in inside if KINDS[started.role] == "writer"), None)
    if writer or not inside:
        checkout.take_in("crash", seen, now, sorted(suspects), writer)
    if crashed:
        _take_answers(checkout, checkout.folder.index.parent, now)
        _take_in_worktrees(checkout)
    # What is left over was made by a verifier, and is dropped.
    added = {change.path for change in store.changes(state.tree, now) if change.kind == "added"}
    checkout.tree = store.overlay(now, state.tree, suspects | added)
    checkout.hold(state.tree, "left by a check or review that was cut off")
    for event in cut_off_calls(state, run.folder) if crashed else ():
        run.emit(event)
    if abort := state.abort:
        run.halt(Ending("abort", abort.reason or "", abort.abort_code, abort.paths))


def _take_in_worktrees(checkout: Checkout) -> None:
    """Keep what the writers that were cut off in worktrees had done."""
    run, store = checkout.run, checkout.run.store
    racers = {step.id for step in Graph.of(run.state.loop) if step.races}
    for tenant in checkout.folder.index.parent.glob("pool/*/tenant"):
        run_id, tree, node = tenant.read_text().split("\n", 2)
        if run_id == run.folder.name and node in run.state.running:
            worktree = Worktree(store, tenant.parent)
            worktree.assume(tree)
            paths = store.paths(tree, work := worktree.snapshot_work(run.state.base))
            if node in racers:  # no rail or check has passed it, and it may have lost already
                if paths:
                    run.emit(Dropped(reason=f'"{node}" was cut off in a race', kept=work, against=tree, paths=paths))
            elif store.merge(tree, run.state.tree, work):
                checkout.take_in("crash", tree, work, paths, node)
                _take_answers(checkout, tenant.parent, work)
            else:
                run.emit(Dropped(reason=f'"{node}" was cut off, and conflicts', kept=work, against=tree, paths=paths))
        tenant.unlink()
    for slot in checkout.folder.index.parent.glob("pool/*"):
        _take_answers(checkout, slot, None)


def _take_answers(checkout: Checkout, slot: Path, held: str | None) -> None:
    """End the nodes whose calls had finished in a folder. `held` is its snapshot, if a writer's work was taken in."""
    run, state = checkout.run, checkout.run.state
    for answer in kept_answers(run, slot):
        if KINDS[answer.role] == "writer":
            if held and (slot != checkout.folder.index.parent or _is_as_left(checkout, held)):
                key = "" if checkout.rails.strayed else answer.key
                run.emit(structs.replace(answer, key=key, tree=state.tree, output=state.tree, merged=state.tree))
        elif state.sandboxed or (held and all(each.kind == "added" for each in run.store.changes(answer.tree, held))):
            run.emit(answer)  # it has not edited what it judged


def refuse_to_adopt(session: Session, loop: Loop, origin: Origin) -> None:
    """A killed run's forbidden edits must not become a new run's start, where they would pass for the user's."""
    store, marker = session.store, session.folder.index.with_name(AT_WORK)
    if not (marker.exists() and (run_folder := runs_folder(store.root) / marker.read_text()).exists()):
        return
    try:
        _, state, pinned = Saved.load(run_folder)
    except NightrailError:
        return  # it died as it began
    ignored = session.watch(loop, config_paths(store.root, origin), ())
    assert pinned.baseline
    ignored.first, died = pinned.baseline, _last_breath(run_folder)
    ignored.look()
    crossed = ignored.policy.forbidden_in([*store.changes(state.base, session.folder.tree), *ignored.file_changes])
    if paths := [
        path for path in crossed if state.running and state.started.ts * 10**6 < _changed_at(store.root, path) <= died
    ]:
        raise NightrailError(
            f"run {run_folder.name} was killed after forbidden paths had changed: {', '.join(paths[:20])}. "
            f"Put them back with `nightrail undo {run_folder.name}`, or touch them to say that they are yours."
        )


def _last_breath(run_folder: Path) -> int:
    return (run_folder / ALIVE).stat().st_mtime_ns + LAST_BREATH_NS


def _suspects(checkout: Checkout, changes: list[Change]) -> set[str]:
    """The paths that a node may have changed. What was changed after the runner died is the user's, rails aside."""
    run, folder = checkout.run, checkout.folder
    if isinstance(folder, Worktree):
        return {change.path for change in changes}  # no person works there
    died = _last_breath(run.folder)
    inside = [started for started in run.state.running.values() if started.in_place]
    if run.state.sandboxed and not any(KINDS[started.role] in ("writer", "check") for started in inside):
        return set()
    # A stash that is popped gives an agent's edit a later time.
    railed = checkout.rails.railed(changes, folder) if inside else checkout.rails.policy.forbidden_in(changes)
    return {*railed, *(each.path for each in changes if _changed_at(folder.root, each.path) <= died)}


def _is_as_left(checkout: Checkout, tree: str) -> bool:
    """Whether nobody has touched the folder since the runner died. A file that was put back shows only by its time."""
    if isinstance(checkout.folder, Worktree):
        return True
    paths = {above for path in checkout.run.store.files(tree) for above in lineage(path)}
    return max(_changed_at(checkout.folder.root, path) for path in (*paths, "")) <= _last_breath(checkout.run.folder)


def _changed_at(root: Path, path: str) -> int:
    """A deleted file leaves its time on the folder above it."""
    return next(os.lstat(place).st_ctime_ns for name in (*lineage(path), "") if os.path.lexists(place := root / name))


def cut_off_calls(state: RunState, run_folder: Path) -> list[CallUsage]:
    """What the calls that a crash cut off are known to have used, where that is more than the journal has."""
    from nightrail.agents.shell import leftover_usage

    found = []
    for event in state.spend.open.values():
        usage = leftover_usage(run_folder / "calls" / str(event.call), event.model)
        if usage and (usage.dollars, usage.tokens) > (event.usage.dollars, event.usage.tokens):
            found.append(structs.replace(event, usage=usage))
    return found
