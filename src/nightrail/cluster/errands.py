"""Making a round ready to travel, with nothing in it that is private to this machine."""

import os

from msgspec.structs import replace

from nightrail.backlog.rounds import RoundRequest
from nightrail.cluster import packs
from nightrail.cluster.censor import Censor
from nightrail.cluster.messages import Begin, Errand, Holdings
from nightrail.core.events import AnyEvent, Origin
from nightrail.engine.context import Hooks
from nightrail.engine.pinned import with_env
from nightrail.workspace.store import Store


def errand_for(
    begin: Begin,
    request: RoundRequest,
    events: list[AnyEvent],
    store: Store,
    censor: Censor,
    hooks: Hooks,
    *,
    night: str,
    allowance: float,
) -> Errand:
    assert store.repository
    sent = {
        name: {key: value for key, value in agent.env.items() if censor.may_send(key, value)}
        for name, agent in request.loop.agents.items()
    }
    assignment = replace(
        request.assignment,
        briefing=tuple((title, censor.blanked(text)) for title, text in request.assignment.briefing),
        worker=begin.worker,
        lease=lease_of(begin),
    )
    loop = with_env(request.loop, sent)
    journal = censor.journal(events)
    committed = store.repository.git.line("rev-parse", f"{request.head}^{{tree}}")
    trees = {request.tree, *packs.trees_in(journal)} - {committed}
    return Errand(
        night=night,
        request=replace(request, loop=loop, origin=_portable(request.origin, store), assignment=assignment),
        withheld={name: sorted(agent.env.keys() - sent[name]) for name, agent in request.loop.agents.items()},
        open_paths=tuple(hooks.still_granted()),
        approve_all=hooks.approve is not None,
        allowance=allowance,
        deadline=hooks.deadline,
        excludes=store.excludes,
        journal=journal,
        history=_history(store, request.head, begin.has),
        snapshots=censor.snapshots(trees, [committed, *begin.has.trees]) if trees else b"",
    )


def lease_of(begin: Begin) -> str:
    return f"{begin.workflow}-{begin.attempt}"


def _portable(origin: Origin, store: Store) -> Origin:
    config = origin.config and os.path.relpath(origin.config, store.root)
    return replace(origin, config=config, guarded=tuple(os.path.relpath(each, store.root) for each in origin.guarded))


def _history(store: Store, head: str, has: Holdings) -> bytes:
    """A worker with no clone of its own gets the one commit, since the ones before it may hold what was removed."""
    assert store.repository
    git = store.repository.git
    if has.shallow:
        objects = [head, *packs.missing(git, [f"{head}^{{tree}}"], has.trees)]
    else:
        objects = packs.missing(git, [head], has.commits)
    try:
        return packs.pack(git, objects)
    except packs.TooLarge as error:
        raise packs.TooLarge(f"{error}. Start the worker in a recent clone of the project") from None
