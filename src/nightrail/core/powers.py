"""What a plan would do that the user's config does not, and how a person is asked about it."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from nightrail.core.graph import Graph, Step, inputs_of
from nightrail.core.loop import Loop
from nightrail.core.plan import Plan, spliced


def new_powers(plan: Plan, loop: Loop) -> tuple[str, ...]:
    """Each of these needs an approval."""
    return tuple(dict.fromkeys(_powers(plan, loop)))


def _powers(plan: Plan, loop: Loop) -> Iterator[str]:
    theirs, whole = Graph.of(loop), Graph.of(spliced(loop, plan))
    added = [step for step in whole if step.id not in theirs.steps]
    commands = {
        step.node.run
        for step in theirs.free_checks
        if not (step.node.hidden or step.node.when or theirs.where(theirs.ancestors[step.id], lambda each: each.votes))
    }
    for step in added:
        if step.node.run and step.node.run not in commands:
            yield f"{_exact(step.id)} runs a new command: {_exact(step.node.run)}"
    for name, agent in plan.agents.items():
        yield f"{_exact(name)} is a new agent: {_exact(agent)}"
    reviewers = _only_reviewing(theirs, loop)
    for step in added:
        if step.kind == "writer" and step.agent in reviewers:
            yield f"{_exact(step.agent)} changes files, where the config has it only review"
    voters = [step for step in theirs if step.votes]
    if voters and all(step.node.when for step in voters) and any(step.votes for step in added):
        yield "its verifiers could be the only ones to judge the work, since each of yours has a `when`"
    outvoted = [step.id for step in theirs if step.votes and not step.vetoes]
    if loop.verdict.policy != "all-pass" and outvoted and any(step.votes for step in added):
        yield f"its verifiers vote under the policy, and could outvote {', '.join(map(_exact, outvoted))}"


def _only_reviewing(graph: Graph, loop: Loop) -> set[str]:
    """A planner may have itself write, unless it also judges the work."""

    def agents(steps: Iterable[Step]) -> set[str]:
        found = {step.agent for step in steps if step.agent}
        while more := {spare for name in found if (spare := loop.agents[name].fallback)} - found:
            found |= more
        return found

    reviews = [step for step in graph if step.kind == "review"]
    planners = agents(step for step in graph if step.kind == "planner") - agents(step for step in reviews if step.votes)
    return agents(reviews) - planners - agents(graph.where(graph.writers))


def question_about(plan: Plan, loop: Loop, opening: str) -> str:
    """What matters most comes first, since a report shows only the start."""
    powers = new_powers(plan, loop)
    beyond = f"It goes beyond your config in {len(powers)} way{'s' * (len(powers) > 1)}:"
    lines = [opening, beyond if powers else "It brings no new command or agent.", *(f"  {power}" for power in powers)]
    lines.append("Its nodes:")
    for name, node in plan.graph.items():
        means = _exact(node.run or node.panel or node.agent) if node.role != "gate" else "a person"
        means += f" x {_exact(node.agent)}" if isinstance(node.panel, int) else ""
        after = f", after {', '.join(inputs)}" if (inputs := inputs_of(node)) else ""
        lines.append(f"  {name}: {node.role}, {means}{after}")
    if plan.limits:
        lines.append("It lowers " + ", ".join(f"{name} to {cap:g}" for name, cap in plan.limits.items()))
    return "\n".join(lines)


def _exact(value: object) -> str:
    """Whole, on one line and in ASCII, so that no character can hide a part of it."""
    return json.dumps(msgspec.to_builtins(value))
