"""What is tried before a night spends anything: logins, signing, `setup`, the interlocks and the checks."""

from collections.abc import Mapping

from msgspec.structs import replace

from nightrail.agents.base import Adapter
from nightrail.agents.registry import get_adapter
from nightrail.backlog.rounds import prepare
from nightrail.core.events import Origin
from nightrail.core.graph import Graph
from nightrail.core.interlocks import check_interlocks
from nightrail.core.loop import Loop, stronger
from nightrail.core.path_policy import PathPolicy
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import Session
from nightrail.engine.trial import failures_in, trial_of
from nightrail.engine.workshop import SetupFailed, Workshop
from nightrail.workspace.pool import Worktree

BESIDE = "\nWith no sandbox, a round's checkout lies elsewhere, so a folder beside the project needs an absolute path."


def preflight(
    workshop: Workshop, origin: Origin, slot: Worktree, head: str, tree: str, hooks: Hooks, *, logins: bool = True
) -> Ending | dict[str, str]:
    """Why the night cannot begin, or else the output of each check that is red on the base."""
    loop, graph = workshop.loop, Graph.of(workshop.loop)
    if abort := check_interlocks(loop.rails.prod_patterns, workshop.env_files(), PathPolicy(loop), ()):
        return abort
    if logins and (fault := _login_fault(loop, hooks.adapters)):
        return Ending("auth", fault)
    try:
        prepare(workshop, slot, tree, tree, head, lambda: hooks.stop.reason is not None)
    except SetupFailed as error:
        return Ending("config", str(error))
    checks = [step for step in graph.free_checks if step.vetoes]
    with Session(workshop, slot) as session:
        started = trial_of(workshop.store.root, loop, origin, checks, when=[], always=True)
        state = drive(session.begin(started, replace(hooks, on_state=None, on_event=None, on_output=None)))
    assert state.ended
    if state.ended.cause in ("abort", "signal", "config", "error"):
        return Ending(state.ended.cause, state.ended.reason, state.ended.abort_code, state.ended.paths)
    red = {failure.source: failure.text for failure in failures_in(state)}
    for failure in (each for each in failures_in(state) if each.cannot_start):
        # A program named by its path may be one that a red check before it would have built.
        program = (graph[failure.source].node.run or "").split()[0]
        if "/" not in program or graph.ancestors[failure.source].isdisjoint(red):
            cure = (
                "It runs in a clean checkout. Commit what it needs, or have git ignore it (an ignored .venv or "
                "node_modules is carried along), or set workspace.setup or workspace.carry."
            )
            return Ending("config", f'the check "{failure.source}" cannot start. {cure}\n{failure.text}')
    return {name: text + BESIDE * _looks_beside(slot, text) for name, text in red.items()}


def _looks_beside(slot: Worktree, output: str) -> bool:
    above = f"{slot.top.parent}/"
    return f"{slot.top}/../" in output or output.count(above) > output.count(str(slot.top))


def _login_fault(loop: Loop, adapters: Mapping[str, Adapter]) -> str | None:
    for name in dict.fromkeys(each for step in Graph.of(loop) if step.agent for each in stronger(loop, step.agent)):
        agent = loop.agents[name]
        login_fault = getattr(adapters.get(agent.adapter) or get_adapter(agent.adapter), "login_fault", None)
        if fault := login_fault and login_fault(agent):
            return f'login fault in agent "{name}": {fault}'
    return None
