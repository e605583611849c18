"""A graph that a planner wrote, and its place in the user's loop."""

from collections.abc import Collection, Iterable

from msgspec import Struct, structs

from nightrail.core.graph import KINDS, Graph, nodes_of
from nightrail.core.loop import DEFAULT_MAX_UNPRICED_TOKENS, Agent, Loop, Node, Rails, as_list


class Plan(Struct, frozen=True, omit_defaults=True):
    graph: dict[str, Node]
    agents: dict[str, Agent] = {}
    limits: dict[str, int | float] = {}  # keys of `rails`


def limits_of(rails: Rails) -> dict[str, float]:
    """The limits that a plan may lower, as they stand."""
    return {
        "max_iterations": rails.iteration_cap,
        "max_cost_usd": rails.cost_cap,
        "max_tokens": rails.max_tokens or DEFAULT_MAX_UNPRICED_TOKENS,
        "max_wall_minutes": rails.max_wall_minutes or float("inf"),
    }


def lowered(rails: Rails, limits: dict[str, float]) -> dict[str, float]:
    return {name: limits[name] for name, cap in limits_of(rails).items() if limits.get(name, cap) < cap}


def fitted(plan: Plan, loop: Loop) -> Plan:
    """The plan under names that are not the loop's, so that it can add to the loop and replace nothing."""
    graph, theirs = Graph.of(loop), nodes_of(loop)
    own_agents = {name: agent for name, agent in plan.agents.items() if loop.agents.get(name) != agent}
    agents, nodes = _free_names(own_agents, loop.agents), _free_names(plan.graph, [*theirs, *graph.steps])
    over = {step.panel or step.id for step in graph if step.planning} - nodes.keys()  # before any of the plan runs

    def agent_for(name: str | None) -> str | None:
        return name and agents.get(name, name)

    def fit(node: Node) -> Node:
        return structs.replace(
            node,
            agent=agent_for(node.agent),
            panel=[agents.get(name, name) for name in node.panel] if isinstance(node.panel, list) else node.panel,
            after=[nodes.get(name, name) for name in as_list(node.after) if name not in over],
            of=None if node.of is None or node.of in over else nodes.get(node.of, node.of),
        )

    return Plan(
        {nodes[name]: fit(node) for name, node in plan.graph.items()},
        {
            agents[name]: structs.replace(agent, fallback=agent_for(agent.fallback), escalate=agent_for(agent.escalate))
            for name, agent in own_agents.items()
        },
        lowered(loop.rails, plan.limits),
    )


def _free_names(wanted: Collection[str], taken: Iterable[str]) -> dict[str, str]:
    theirs = set(taken)
    used, names = {*theirs, *wanted}, {}
    for name in wanted:
        names[name] = name
        if name in theirs:
            names[name] = next(free for n in range(2, len(used) + 2) if (free := f"{name}-{n}") not in used)
            used.add(names[name])
    return names


def spliced(loop: Loop, plan: Plan | None) -> Loop:
    """The loop with a fitted plan in it. The user's own verifiers come after the plan's writers."""
    if plan is None:
        return loop
    graph = Graph.of(loop)
    before = {graph[name].panel or name for name in graph.planning_phase}
    writers = [name for name, node in plan.graph.items() if KINDS[node.role] == "writer"]
    nodes = {
        name: node
        if name in before or KINDS[node.role] == "writer"
        else structs.replace(node, after=[*as_list(node.after), *writers])
        for name, node in (loop.graph or {}).items()
    }
    rails = structs.replace(loop.rails, **lowered(loop.rails, plan.limits))
    return structs.replace(loop, graph=nodes | plan.graph, agents=loop.agents | plan.agents, rails=rails)
