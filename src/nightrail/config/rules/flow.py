"""Whether a well-formed graph can verify its work."""

from collections.abc import Iterator

from nightrail.config.findings import quoted
from nightrail.config.rules import Problem, error, node_keys, warning
from nightrail.core.graph import Graph, Step, inputs_of, nodes_of
from nightrail.core.loop import Loop, Tally


def problems(loop: Loop, graph: Graph) -> Iterator[Problem]:
    voters = {step.id for step in graph if step.votes}
    if not voters and not graph.plan_approvals:  # otherwise the plan must bring verifiers, and a person sees them
        yield error("L001", ("graph",), "nothing verifies the work. Add `checks`, or a tester, critic, judge or gate.")
        return
    policy = loop.verdict.policy
    if isinstance(policy, Tally) and policy.quorum and policy.quorum > len(voters) and not _awaits_plan(graph):
        message = f"a quorum of {policy.quorum} cannot be met: the most passes that the graph gives is {len(voters)}."
        yield error("L008", ("verdict", "policy", "quorum"), message)

    nodes, keys = nodes_of(loop), node_keys(loop)
    executors = {_model(loop, step) for step in graph if step.node.role == "executor"}
    gathered = {name for node in nodes.values() if node.role in ("judge", "synthesizer") for name in inputs_of(node)}
    for step in graph:
        name = step.panel or step.id
        who, key = f"{step.node.role} {quoted(name)}", keys[name]
        if step.node.role == "judge" and _model(loop, step) in executors:
            yield warning("L003", key, f"{who} uses the same model as an executor, so it shares its blind spots.")
        if step.node.generates and step != graph.generator and not step.panel:
            yield error("L023", (*key, "generates"), f"only one planner may write the graph. Remove it from {who}.")
        if _is_for_plan_or_work(step, graph):
            message = (
                f"{who} could be meant for the plan or for the work. For the plan, put it after only the planner or "
                "its critics. For the work, put it after a check, or give it no `after`."
            )
            yield error("L023", (*key, "after"), message)
        if step.races and step.panel and not graph.finish_line(step):
            message = (
                f"no check decides the race of {who}. Put a tester after it that is required, is not hidden, "
                "and waits for no other writer or approval."
            )
            yield error("L023", (*key, "race"), message)
        if step.node.panel and name not in gathered and not step.races:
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


def _awaits_plan(graph: Graph) -> bool:
    return graph.generator is not None and not graph.writers


def _model(loop: Loop, step: Step) -> tuple[str | None, ...]:
    agent = loop.agents[step.agent or ""]
    return agent.adapter, agent.model, agent.command


def _is_for_plan_or_work(step: Step, graph: Graph) -> bool:
    """Such a gate would be asked after a plan's writers had run, though it reads as coming before them."""
    planner = graph.generator
    if step.kind != "approval" or step.planning or planner is None or planner.id not in graph.ancestors[step.id]:
        return False
    between = graph.where(graph.ancestors[step.id] & graph.descendants[planner.id])
    return all(each.planning or each.kind == "approval" or each.node.of == planner.id for each in between)
