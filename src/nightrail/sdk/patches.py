"""A run's work, as patches: what it delivers, and what was discarded."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightrail.core.errors import NightrailError
from nightrail.journal.home import JOURNAL, find_run, workspace_folder
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.workspace.store import Store


class Patch(NamedTuple):
    note: str  # empty for the work that stands
    old: str
    new: str


def patches_of(state: RunState, everything: bool = False) -> tuple[Store, list[Patch]]:
    """With `everything`, also the new files that checks left."""
    root = Path(state.started.root)
    store = Store(workspace_folder(root) / "git", root)
    found = list(_own(store, state, everything))
    for each in state.rounds:
        with suppress(NightrailError):  # `gc` may have removed it
            fate = "Landed" if each.commit else "Kept" if each.kept else "Discarded"
            note = f"{fate}: {each.item}, round {each.round}. {each.reason}"
            patches = _own(store, Reader(find_run(root, each.run_id) / JOURNAL).fold(), everything)
            found += [patch._replace(note=note) for patch in patches if patch.old != patch.new]
    return store, list(dict.fromkeys(found))


def _own(store: Store, state: RunState, everything: bool) -> Iterator[Patch]:
    if state.started.kind not in ("night", "doctor"):
        yield Patch("", state.base, state.tree)
    for each in state.dropped:
        if not each.by_product:
            yield Patch(f"Discarded: {each.reason}", each.against, each.kept)
        elif everything:
            yield Patch(f"Discarded: {each.reason}", each.against, store.overlay(each.against, each.kept, each.paths))
