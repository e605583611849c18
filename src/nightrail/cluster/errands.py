"""Making a round ready to travel, with nothing in it that is private to this machine."""

import os
import posixpath
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from nightrail.backlog.rounds import RoundRequest
from nightrail.cluster import packs
from nightrail.cluster.censor import Censor, refuse_filtered
from nightrail.cluster.messages import Begin, Errand, Holdings
from nightrail.core.events import AnyEvent, Origin
from nightrail.core.graph import nodes_of
from nightrail.core.loop import Loop
from nightrail.core.secrets import is_credential
from nightrail.engine.context import Hooks
from nightrail.engine.pinned import with_env
from nightrail.journal.encoding import encode
from nightrail.workspace.store import Store


def errand_for(
    begin: Begin,
    request: RoundRequest,
    events: list[AnyEvent],
    store: Store,
    censor: Censor,
    hooks: Hooks,
    *,
    project: Loop | None,
    night: str,
    allowance: float,
) -> Errand:
    assert store.repository
    agents = request.loop.agents
    withheld = {
        name: {
            key: not is_credential(key, value)
            for key, value in agent.env.items()
            if is_credential(key, value) or not censor.is_public(value)
        }
        for name, agent in agents.items()
    }
    sent = {
        name: {key: agents[name].env[key] for key in agents[name].env if key not in withheld[name]} for name in agents
    }
    assignment = replace(
        request.assignment,
        briefing=tuple((title, censor.blanked(text)) for title, text in request.assignment.briefing),
        worker=begin.worker,
        lease=lease_of(begin),
    )
    request = replace(
        request,
        loop=replace(with_env(request.loop, sent), goal=censor.without_secrets(request.loop.goal or "")),
        origin=_portable(request.origin, store),
        assignment=assignment,
        rulings=tuple(
            replace(each, answer=censor.without_secrets(each.answer)) if isinstance(each.answer, str) else each
            for each in request.rulings
        ),
    )
    project = project and replace(with_env(project, {}), goal=None)
    censor.refuse_in_config(encode([replace(request.loop, goal=None), request.origin, project]))
    journal = censor.journal(events)
    committed = store.repository.git.line("rev-parse", f"{request.head}^{{tree}}")
    refuse_filtered(store, committed, request.tree)
    trees = {request.tree, *packs.trees_in(journal)} - {committed}
    return Errand(
        night=night,
        request=request,
        project=project,
        withheld=withheld,
        open_paths=tuple(hooks.still_granted()),
        approve_all=hooks.approve is not None,
        allowance=allowance,
        deadline=hooks.deadline,
        excludes=store.excludes,
        exams=committed_exams(store, filter(None, (request.loop, project))),
        journal=journal,
        history=_history(store, request.head, begin.has),
        snapshots=censor.snapshots(trees, [committed, *begin.has.trees]) if trees else b"",
    )


def committed_exams(store: Store, loops: Iterable[Loop]) -> dict[str, str]:
    """The tree of each folder of hidden tests that HEAD holds. Checks read those from the checkout, not the work."""
    assert store.repository
    folders = {node.hidden for loop in loops for node in nodes_of(loop).values() if node.hidden}
    asking = partial(store.repository.git.line, "rev-parse", "-q", "--verify", ok=(0, 1, 128))
    return {name: tree for name in folders if (tree := asking(f"HEAD:{posixpath.normpath(store.inner(name))}"))}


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
