"""Coming back to a run: whose are the changes made in the folder since it was last seen?"""

import os
from pathlib import Path

from msgspec import structs

from nightrail.core.globs import lineage
from nightrail.core.graph import KINDS
from nightrail.core.router import Ending
from nightrail.engine.checkout import Checkout
from nightrail.journal.lock import ALIVE

LAST_BREATH_NS = 500_000_000  # how long after the runner's last sign of life its nodes may still have been writing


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
    return {path for path in changed if policy.is_forbidden(path) or _changed_at(run.store.root, path) <= died}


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
