"""Opening and closing a night: the lock, what the last one left, the preflight, and the last word."""

import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from msgspec import structs

from nightrail.backlog.awake import kept_awake
from nightrail.backlog.branch import Branch
from nightrail.backlog.bridge import Bridge
from nightrail.backlog.crew import Crew
from nightrail.backlog.database import Database
from nightrail.backlog.door import Door
from nightrail.backlog.items import Items
from nightrail.backlog.keeper import Keeper
from nightrail.backlog.landing import Landing
from nightrail.backlog.night import Limits, Night
from nightrail.backlog.preflight import preflight
from nightrail.backlog.record import NightRecord
from nightrail.backlog.rounds import salvage, saved_round
from nightrail.backlog.yard import Yard
from nightrail.core.errors import NightrailError
from nightrail.core.events import Origin
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.engine.pinned import redacted
from nightrail.engine.session import header, store_of
from nightrail.engine.wallet import purse_of
from nightrail.engine.workshop import Workshop
from nightrail.journal import home
from nightrail.journal.lock import at_work, holding
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.journal.writer import Journal
from nightrail.workspace.pool import Pool
from nightrail.workspace.sandbox import use_sandbox

LOCK_PATIENCE_SECONDS = 2  # `items` holds the lock for a moment, to release a dead night's items


def work(loop: Loop, root: Path, origin: Origin, limits: Limits, hooks: Hooks, crew: Crew) -> RunState:
    store, sandboxed = store_of(root), use_sandbox(loop.sandbox.mode)
    area = home.make_private(store.folder.parent / "night")
    refusal = f"a night is already at work in {root}. See it with: nightrail status"
    with holding(home.night_lock(root), refusal, LOCK_PATIENCE_SECONDS), Database(root) as database, kept_awake():
        home.make_private(store.folder)
        bridge = Bridge(store, area / "stage")
        assert store.repository
        branch = Branch(store.repository, f"refs/heads/{loop.backlog.branch}")
        if folder := branch.checked_out_in():
            raise NightrailError(
                f"{branch.name} is checked out in {folder}, so nothing can land on it. Switch that to another branch."
            )
        head = branch.tip()
        bridge.try_signing(head)
        store.open()
        workshop, pool = Workshop(store, loop, sandboxed, from_commits=True), Pool(store, area)
        keeper = Keeper(database, Door(database, loop.rails.exemptions), loop.backlog.max_attempts)
        keeper.release_orphans()
        tree = bridge.tree_of(head)
        purse = purse_of(loop.backlog.max_cost_usd)
        with _recorded(workshop, origin, tree, hooks) as record:
            began = time.monotonic()
            _salvage(keeper, workshop, pool, record)
            yard = Yard(workshop, origin, keeper, Landing(bridge, branch, hooks.stop), crew, purse, {})
            with crew.serving(workshop, record, purse):
                ending = _see_through(Night(yard, record, pool, limits), head, tree) if keeper.items.next_up() else None
            last_word, tree = _last_word(keeper.items, ending), bridge.tree_of(branch.tip())
            record.emit(last_word.event(tree, wall_seconds=time.monotonic() - began))
            return record.state


def _see_through(night: Night, head: str, tree: str) -> Ending | None:
    yard, record, branch = night.yard, night.record, night.yard.landing.branch
    _say_what_is_left_out(branch, record)
    red = preflight(yard.workshop, yard.origin, night.pool[0], head, tree, night.hooks, logins=not yard.crew.is_remote)
    if isinstance(red, Ending):
        _raise_alarm(red, record)
        return red
    if red:
        last_words = (f"{name} ({text.strip().rpartition(chr(10))[2][:200]})" for name, text in red.items())
        told = f"the checks are already red on {branch.name}: {', '.join(last_words)}"
        record.alert("base-red", "warning", told)
    yard.red_base.update(red)
    ending = night.work()
    yard.keeper.release_orphans()
    night.report()
    return ending


@contextmanager
def _recorded(workshop: Workshop, origin: Origin, tree: str, hooks: Hooks) -> Iterator[NightRecord]:
    root = workshop.store.root
    started = structs.replace(
        header(root, redacted(workshop.loop), origin), kind="night", tree=tree, sandboxed=workshop.sandboxed
    )
    folder = home.make_private(home.runs_folder(root) / started.run_id)
    with at_work(folder), ExitStack() as stack:
        journal = Journal(Reader(folder / home.JOURNAL), 0)
        state = RunState.begin(journal.append(started))
        stack.callback(journal.close, state)
        record = NightRecord(state, journal, hooks)
        record.announce()
        yield record


def _salvage(keeper: Keeper, workshop: Workshop, pool: Pool, record: NightRecord) -> None:
    for item in keeper.items.where("slot IS NOT NULL"):
        assert item.run_id and item.slot is not None
        try:
            saved = saved_round(workshop, item.run_id)
            if saved and not saved.state.ended:
                hooks = Hooks(
                    on_event=record.mirror_for(item.id, spend=False),
                    still_granted=partial(keeper.door.open_paths, item),
                )
                salvage(saved, workshop, pool[item.slot], hooks)
        except NightrailError as error:
            record.alert(
                "round-lost", "warning", f'"{item.id}" starts anew, as its interrupted round cannot be read: {error}'
            )
            keeper.items.update(item, run_id=None)
        pool.forget(item.slot)
        keeper.items.update(item, slot=None, **({"run_id": None} if item.state == "dropped" else {}))


def _say_what_is_left_out(branch: Branch, record: NightRecord) -> None:
    if behind := branch.lacks("HEAD"):
        name, commits = shlex.quote(branch.name), f"{behind} commit{'s' * (behind > 1)}"
        cure = (
            f"git branch -f {name} HEAD" if branch.is_in("HEAD") else f"git merge {name} && git branch -f {name} HEAD"
        )
        record.alert("branch-behind", "info", f"{branch.name} lacks {commits} of your HEAD. To start from HEAD: {cure}")


def _raise_alarm(ending: Ending, record: NightRecord) -> None:
    if ending.abort_code:
        for event in ending.abort_events(0):
            record.emit(event)
    elif ending.cause != "signal":
        record.alert("night-stopped", "critical", f"the night cannot begin: {ending.reason}")


def _last_word(items: Items, stopped_short: Ending | None) -> Ending:
    counts = items.counts()
    if counts.keys() <= {"done"}:
        return Ending("verified", "every item is done" if counts else "there are no items. Add one: nightrail add TEXT")
    left = ", ".join(
        f"{count} {'waiting' if state == 'ready' else state}" for state, count in counts.items() if state != "done"
    )
    return stopped_short or Ending("backlog", f"nothing more is ready: {left}")
