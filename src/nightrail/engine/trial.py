"""The interlocks and one pass of the checks, with no agent call and nothing left changed. This is `doctor`'s."""

from pathlib import Path

from msgspec import structs

from nightrail.core.events import Origin
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop, Scope, VerdictRule
from nightrail.engine.context import Hooks
from nightrail.engine.loop import RunLoop
from nightrail.engine.nodes import Nodes
from nightrail.engine.recording import Recording
from nightrail.engine.session import open_session
from nightrail.journal.state import RunState
from nightrail.workspace.sandbox import use_sandbox


def try_checks(loop: Loop, root: Path, origin: Origin, hooks: Hooks) -> RunState:
    graph = Graph.of(loop)
    checks = {step.id for step in graph if step.kind == "check"}
    nodes = {
        step.id: structs.replace(
            step.node, after=sorted(graph.ancestors[step.id] & checks), of=None, when=[], always=True
        )
        for step in graph.where(checks)
    }
    rails = structs.replace(loop.rails, max_iterations=1)
    trial = structs.replace(
        loop, graph=nodes, checks=[], rails=rails, verdict=VerdictRule(), scope=Scope(), protect=None
    )
    sandboxed = use_sandbox(loop.sandbox.mode)
    with open_session(root) as session:
        session.survey(trial, sandboxed)
        session.first_snapshot()
        sites = session.begin(trial, origin, hooks, sandboxed, trial=True)
        RunLoop(Nodes(sites, Recording())).drive()
        if sites.run.state.ended_cleanly:
            sites.checkout.put_back(None, "changed by a check")
        return sites.run.state
