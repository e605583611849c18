"""What `run --dry-run` shows."""

from nightrail.cli.text import dollars, one_line, plain
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop


def _layers(graph: Graph) -> list[list[str]]:
    """Steps by how many lie before them. A real run does not wait for a layer to end."""
    depth: dict[str, int] = {}
    layers: dict[int, list[str]] = {}
    for step in graph:
        depth[step.id] = max((depth[name] + 1 for name in step.inputs), default=0)
        layers.setdefault(depth[step.id], []).append(step.id)
    return [layers[number] for number in sorted(layers)]


def preview(loop: Loop) -> dict[str, object]:
    graph, rails = Graph.of(loop), loop.rails
    caps = {
        "maxIterations": rails.iteration_cap,
        "maxCostUsd": rails.cost_cap,
        "maxWallMinutes": rails.max_wall_minutes,
    }
    return {
        "goal": loop.goal,
        "layers": _layers(graph),
        "rails": caps,
        "verifierCount": sum(step.votes for step in graph),
    }


def preview_text(loop: Loop) -> str:
    graph, rails = Graph.of(loop), loop.rails
    width = max(len(step.id) for step in graph)
    lines = [f"Goal: {plain(loop.goal or '').strip()}", ""]
    for step in graph:
        agent = loop.agents.get(step.agent or "")
        what = step.node.run or (
            f"{step.agent} ({agent.adapter} {agent.model or ''}".rstrip() + ")" if agent else "a person"
        )
        after = f", after {', '.join(step.inputs)}" if step.inputs else ""
        lines.append(f"  {one_line(step.id):{width}}  {step.node.role:11}  {one_line(what + after, 300)}")
    minutes = f" and {rails.max_wall_minutes:g} minutes" if rails.max_wall_minutes else ""
    return "\n".join(
        [*lines, "", f"At most {rails.iteration_cap} passes, for {dollars(rails.cost_cap)}{minutes}. Nothing was run."]
    )
