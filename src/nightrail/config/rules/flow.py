"""Whether a well-formed graph can verify its work."""

from collections.abc import Iterator

from nightrail.config.findings import quoted
from nightrail.config.rules import Problem, error, node_keys, warning
from nightrail.core.graph import Graph, Step, inputs_of, nodes_of
from nightrail.core.loop import Loop, Tally


def problems(loop: Loop, graph: Graph) -> Iterator[Problem]:
    voters = {step.id for step in graph if step.votes}
    if not voters:
        yield error("L001", ("graph",), "nothing verifies the work. Add `checks`, or a tester, critic, judge or gate.")
        return
    policy = loop.verdict.policy
    if isinstance(policy, Tally) and policy.quorum and policy.quorum > len(voters):
        message = f"a quorum of {policy.quorum} cannot be met: the most passes that the graph gives is {len(voters)}."
        yield error("L008", ("verdict", "policy", "quorum"), message)

    nodes, keys = nodes_of(loop), node_keys(loop)
    executors = {_model(loop, step) for step in graph if step.node.role == "executor"}
    gathered = {name for node in nodes.values() if node.role in ("judge", "synthesizer") for name in inputs_of(node)}
    for step in graph:
        name = step.id if step.node.panel is None else step.id.rpartition("@")[0]
        who, key = f"{step.node.role} {quoted(name)}", keys[name]
        if step.node.role == "judge" and _model(loop, step) in executors:
            yield warning("L003", key, f"{who} uses the same model as an executor, so it shares its blind spots.")
        if step.node.panel and name not in gathered:
            yield warning(
                "L004", key, f"no judge or synthesizer comes after panel {quoted(name)} to weigh its replies."
            )
        if step.node.role == "executor" and not graph.descendants[step.id] & voters:
            yield warning("L010", key, f"no verifier comes after {who}. Name it in the `after` of a check or review.")
        if step.node.blind and step.kind == "review" and graph.writers.isdisjoint(step.inputs):
            message = f"`blind` hides a writer's reply, and {who} names no writer in `of` or `after`."
            yield warning("L013", (*key, "blind"), message)
        if step.node.rounds != 1 and not step.planning:
            yield warning(
                "L021", (*key, "rounds"), f"`rounds` has no effect on {who}. It is for planners and their critics."
            )


def _model(loop: Loop, step: Step) -> tuple[str | None, ...]:
    agent = loop.agents[step.agent or ""]
    return agent.adapter, agent.model, agent.command
