"""What a planner that writes the graph is told about its reply."""

from nightrail.core.graph import Graph
from nightrail.core.loop import Loop

FORMAT = """Reply with one YAML document that gives the nodes which will do the work and verify it:

```yaml
graph:
  NAME: {role: executor, agent: AGENT, prompt: "its part of the work"}
  NAME: {role: tester, after: [NAME], run: "a shell command that exits 0 if the work is right"}
  NAME: {role: critic, agent: AGENT, of: NAME, prompt: "what to look for"}
```

The roles are executor, synthesizer, tester, critic, judge and gate (a person's approval). Nodes that do not name each \
other in `after` run side by side. Make no cycle: the graph is run again until its verifiers pass. A verifier must \
come after every executor. Under `rails` you may lower max_iterations, max_cost_usd, max_tokens and max_wall_minutes.
To revise a graph that was valid, you may send, in place of `graph`:
edits: [{node: NAME, set: {KEY: VALUE}}, {node: NAME, remove: true}]"""
WITH_APPROVAL = "A person will be shown each new command, and each new agent that you define under `agents`."
WITHOUT_APPROVAL = "Define no agent. A tester may run only a command listed under Checks, which run in any case."


def graph_format(loop: Loop) -> str:
    graph = Graph.of(loop)
    agents = (f"{name} ({' '.join(filter(None, [each.adapter, each.model]))})" for name, each in loop.agents.items())
    lines = [FORMAT, f"The agents: {', '.join(agents)}.", WITH_APPROVAL if graph.plan_approvals else WITHOUT_APPROVAL]
    if kept := [f"{step.id} ({step.node.role})" for step in graph if not step.planning]:
        lines.append(f"These nodes are in the graph already, and stay: {', '.join(kept)}.")
    return "\n".join(lines)
