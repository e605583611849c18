"""`gc`: removing old runs, the snapshots and copies that only they needed, and the pooled worktrees."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightrail.backlog.database import Database
from nightrail.backlog.items import Items
from nightrail.engine.pinned import Pinned
from nightrail.engine.session import exclusive, store_of
from nightrail.journal import home
from nightrail.journal.lock import holding
from nightrail.workspace.files import remove
from nightrail.workspace.store import Store

OBJECT_ID = re.compile(rb'"([0-9a-f]{40})"')


class Pruned(NamedTuple):
    runs: int
    freed: int  # bytes


def prune(root: Path, days: float) -> Pruned:
    """The latest run stays, and so does any round whose work an item still needs."""
    store, runs_folder = store_of(root), home.runs_folder(root)
    area = home.make_private(store.folder.parent)
    refusal = "a night is at work. Wait for it to end, or: nightrail stop"
    with exclusive(store), holding(home.night_lock(root), refusal), Database(root) as database:
        before, cutoff = _size(area) + _size(runs_folder), time.time() - days * 86400
        needed = Items(database).where("run_id IS NOT NULL")
        runs = home.list_runs(runs_folder)
        names = {item.run_id for item in needed} | {run.name for run in runs[:1] if days}
        old = [run for run in runs if run.name not in names and (run / home.JOURNAL).stat().st_mtime < cutoff]
        kept = sorted(set(runs).difference(old))
        unsalvaged = {area / "night" / str(item.slot) for item in needed}
        worktrees = [store.folder / "pool", area / "commit", area / "trials", *area.glob("night/*")]
        aged = [
            path for path in (*area.glob("logs/*"), *store.folder.glob("shelved-*")) if path.stat().st_mtime < cutoff
        ]
        copies = {
            copy.digest
            for run in kept
            if (run / "pinned.json").exists() and (baseline := Pinned.load(run).baseline)
            for copy in baseline.manifest.values()
        }
        unused = [path for path in area.glob("vault/*") if path.name not in copies]
        for path in (*old, *aged, *unused, *(path for path in worktrees if path not in unsalvaged)):
            remove(path)
        if store.objects.exists() and not any(slot.exists() for slot in unsalvaged):  # their indexes need objects too
            _prune_snapshots(store, kept)
        return Pruned(len(old), max(0, before - _size(area) - _size(runs_folder)))


def _prune_snapshots(store: Store, runs: list[Path]) -> None:
    named: set[bytes] = set()
    for run in runs:
        with (run / home.JOURNAL).open("rb") as journal:
            named.update(name for line in journal for name in OBJECT_ID.findall(line))
    known = (
        store.git.run("cat-file", "--batch-check", stdin=b"".join(name + b"\n" for name in named)).decode().splitlines()
    )
    trees = sorted(line.split()[0] for line in known if line.split()[1] == "tree")
    remove(store.folder / "index")  # a cache, which would keep its own objects alive
    (store.folder / "packed-refs").write_text("".join(f"{tree} refs/kept/{tree}\n" for tree in trees))
    store.git.run("repack", "-adq")
    store.git.run("prune")


def _size(folder: Path) -> int:
    total, pending = 0, [str(folder)] if folder.is_dir() else []
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    total += entry.stat(follow_symlinks=False).st_size
    return total
