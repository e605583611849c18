"""What is tried before a night spends anything: logins, signing, `setup`, the interlocks and the checks."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from nightrail.agents.base import Adapter
from nightrail.agents.registry import get_adapter
from nightrail.backlog.rounds import prepare
from nightrail.core.digest import clip
from nightrail.core.events import Origin
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import Session
from nightrail.engine.trial import failures_in, trial_of
from nightrail.engine.workshop import SetupFailed, Workshop
from nightrail.workspace.pool import Worktree

MOST_RED_CHARS = 6000


class Preflight(NamedTuple):
    ending: Ending | None = None
    red: tuple[str, ...] = ()  # the checks that fail on the base
    output: str = ""


def preflight(workshop: Workshop, origin: Origin, slot: Worktree, head: str, tree: str, hooks: Hooks) -> Preflight:
    loop = workshop.loop
    if fault := _login_fault(loop, hooks.adapters):
        return Preflight(Ending("auth", fault))
    try:
        prepare(workshop, slot, tree, tree, head, lambda: hooks.stop.reason is not None)
    except SetupFailed as error:
        return Preflight(Ending("config", str(error)))
    checks = [step for step in Graph.of(loop).free_checks if step.vetoes]
    with Session(workshop, slot) as session:
        started = trial_of(workshop.store.root, loop, origin, checks, when=[])
        state = drive(session.begin(started, replace(hooks, on_state=None, on_event=None, on_output=None)))
    assert state.ended
    if state.ended.cause in ("abort", "signal", "config", "error"):
        return Preflight(Ending(state.ended.cause, state.ended.reason, state.ended.abort_code, state.ended.paths))
    failures = failures_in(state)
    for failure in failures:
        if failure.cannot_start:
            cure = "It runs in a clean checkout: commit what it needs, or set workspace.setup or workspace.carry."
            return Preflight(Ending("config", f'the check "{failure.source}" cannot start. {cure}\n{failure.text}'))
    output = "\n".join(f"[{failure.source}] {failure.text}" for failure in failures)
    return Preflight(None, tuple(failure.source for failure in failures), clip(output, MOST_RED_CHARS))


def _login_fault(loop: Loop, adapters: Mapping[str, Adapter]) -> str | None:
    for name in dict.fromkeys(step.agent for step in Graph.of(loop) if step.agent):
        agent = loop.agents[name]
        login_fault = getattr(adapters.get(agent.adapter) or get_adapter(agent.adapter), "login_fault", None)
        if fault := login_fault and login_fault(agent):
            return f'login fault in agent "{name}": {fault}'
    return None
