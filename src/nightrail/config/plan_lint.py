"""Whether a plan may become part of a loop."""

from collections.abc import Collection, Iterator

from nightrail.config.findings import UNREADABLE, Finding, InvalidConfig, quoted
from nightrail.config.lint import require_sound
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop
from nightrail.core.plan import Plan, spliced
from nightrail.core.powers import new_powers


def require_sound_plan(plan: Plan, loop: Loop, adapters: Collection[str]) -> None:
    """Raises InvalidConfig, in words for the planner. The plan is one that has been fitted to the loop."""
    _refuse(_reserved(plan))
    whole = spliced(loop, plan)
    require_sound(whole, adapters=adapters)
    graph = Graph.of(whole)
    _refuse(_unverified(plan, graph))
    if not graph.plan_approvals:
        advice = "Nobody is there to approve that: use only the agents and the commands that you were given."
        _refuse(f"{power}. {advice}" for power in new_powers(plan, loop))


def _refuse(messages: Iterator[str]) -> None:
    if findings := [Finding(UNREADABLE, "error", message) for message in messages]:
        raise InvalidConfig(findings)


def _reserved(plan: Plan) -> Iterator[str]:
    for name, node in plan.graph.items():
        if node.role == "planner":
            yield f"{quoted(name)} is a planner, and a plan cannot hold one. Put what it would say in the prompts."
        if node.hidden is not None:
            yield f"{quoted(name)} sets `hidden`, which only the user's config may."
        if node.run is not None and node.role != "tester":
            yield f"{quoted(name)} sets `run`, which is for a tester."


def _unverified(plan: Plan, graph: Graph) -> Iterator[str]:
    writers = [step for step in graph if step.kind == "writer" and (step.panel or step.id) in plan.graph]
    if not writers:
        yield "no node of the plan does any work. Add an executor."
    verifiers = {step.id for step in graph if step.votes and step.kind != "approval"}
    for name in dict.fromkeys(step.panel or step.id for step in writers if not graph.descendants[step.id] & verifiers):
        yield f"nothing verifies {quoted(name)}. Name it in the `after` of a tester, critic or judge."
