"""Coming back to a run: whose are the changes made in the folder since it was last seen?"""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from nightrail.core.events import Assignment, Origin, RunResumed
from nightrail.core.globs import lineage
from nightrail.core.graph import KINDS
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.checkout import Checkout
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.pinned import Pinned, redacted, with_env
from nightrail.engine.session import Session, config_paths
from nightrail.engine.sites import Sites
from nightrail.journal.home import JOURNAL
from nightrail.journal.lock import ALIVE
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal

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
        return with_env(self.state.loop, self.pinned.env)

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
        ignored.begin(state.base, pinned.ignored, pinned.manifest)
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
    session.pin(loop, sites.checkout.ignored, run.folder)
    run.emit(
        RunResumed(loop=redacted(loop), assignment=assignment, answer=answer, sandboxed=session.workshop.sandboxed)
    )
    sites.checkout.guard_repository()
    return drive(sites)


def recover(checkout: Checkout) -> None:
    """Account for every change, then bring the folder to the run's tree."""
    run, state, store = checkout.run, checkout.run.state, checkout.run.store
    seen, crashed = state.folder, not state.ended_cleanly
    now = checkout.capture() if crashed else checkout.folder.tree
    # A path that already matches the run's tree was on its way there.
    changed = set(store.paths(seen, now)).intersection(store.paths(state.tree, now))
    suspects = _suspects(checkout, changed) if crashed and state.running else set()
    checkout.take_in("user", seen, now, sorted(changed - suspects))
    inside = [started for started in state.running.values() if started.in_place]
    writer = next((started.node for started in inside if KINDS[started.role] == "writer"), None)
    if writer or not inside:
        checkout.take_in("crash", seen, now, sorted(suspects), writer)
    # What is left over was made by a verifier, and is dropped.
    added = {change.path for change in store.changes(state.tree, now) if change.kind == "added"}
    checkout.tree = store.overlay(now, state.tree, suspects | added)
    checkout.hold(state.tree, "left by a check or review that was cut off")
    if crashed:
        _count_cut_off_calls(checkout)
    if abort := state.abort:
        run.halt(Ending("abort", abort.reason or "", abort.abort_code, abort.paths))


def _suspects(checkout: Checkout, changed: set[str]) -> set[str]:
    """The paths that a node may have changed. What was changed after the runner died is the user's, rails aside."""
    run, policy = checkout.run, checkout.rails.policy
    died = (run.folder / ALIVE).stat().st_mtime_ns + LAST_BREATH_NS
    inside = [started for started in run.state.running.values() if started.in_place]
    if run.state.sandboxed and not any(KINDS[started.role] in ("writer", "check") for started in inside):
        return set()
    return {path for path in changed if policy.is_forbidden(path) or _changed_at(checkout.folder.root, path) <= died}


def _changed_at(root: Path, path: str) -> int:
    """A deleted file leaves its time on the folder above it."""
    return next(os.lstat(place).st_ctime_ns for name in (*lineage(path), "") if os.path.lexists(place := root / name))


def _count_cut_off_calls(checkout: Checkout) -> None:
    from nightrail.agents.shell import leftover_usage

    run = checkout.run
    for event in list(run.state.spend.open.values()):
        usage = leftover_usage(run.folder / "calls" / str(event.call), event.model)
        if usage and (usage.dollars, usage.tokens) > (event.usage.dollars, event.usage.tokens):
            run.emit(structs.replace(event, usage=usage))
