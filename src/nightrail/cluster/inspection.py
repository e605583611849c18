"""The coordinator's own look at what a worker says is verified. The rails and checks follow, at the landing."""

from nightrail.backlog.rounds import RoundRequest
from nightrail.core.globs import Globs
from nightrail.core.graph import Graph, nodes_of
from nightrail.core.interlocks import check_interlocks, searchable
from nightrail.core.path_policy import PathPolicy
from nightrail.core.router import Ending
from nightrail.engine.session import config_paths
from nightrail.journal.state import RunState
from nightrail.workspace.store import Store


def objection(state: RunState, request: RoundRequest, store: Store) -> Ending | None:
    assert state.ended
    loop, tree, plan = request.loop, state.ended.tree, state.adopted
    if state.base != state.started.tree:
        return Ending("error", "the round no longer begins from the tree that it was given")
    if plan and not (Graph.of(loop).generator and plan.graph.keys().isdisjoint(nodes_of(loop))):
        return Ending("error", "its plan changes the project's own graph")
    changes, env_files = store.changes(state.base, tree), Globs(loop.rails.prod_env_files)
    policy = PathPolicy(loop, config_paths(store.root, request.origin), request.assignment.granted)
    settings = []
    if names := [change.path for change in changes if env_files.matches(change.path)]:
        with store.readers(tree) as (read,):
            settings = [(name, searchable(read(name) or b"")) for name in names]
    return check_interlocks(loop.rails.prod_patterns, settings, policy, changes)
