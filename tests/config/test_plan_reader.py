"""Reading a planner's reply, and fitting it into a loop."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.config.findings import InvalidConfig
from nightrail.config.load import parse
from nightrail.config.plan_lint import require_sound_plan
from nightrail.config.plan_reader import read_plan
from nightrail.core.graph import Graph
from nightrail.core.loop import Agent, Node
from nightrail.core.plan import Plan, fitted, limits_of, spliced
from nightrail.core.powers import new_powers

YAML = "graph:\n  fix: {role: executor, agent: w}\n  test: {role: tester, run: make, after: [fix]}\n"
NODES = [{"id": "fix", "role": "executor", "agent": "w"}, {"id": "test", "role": "tester", "run": "make"}]
LOOP = parse("""
agents: {w: {adapter: mock}, r: {adapter: mock, model: other}}
graph:
  plan: {role: planner, agent: w, generates: graph}
  approve: {role: gate, after: plan}
  audit: {role: judge, agent: r}
  sign: {role: gate, after: audit}
  ship: {role: tester, run: deploy, after: sign}
checks: [{name: unit, run: make}]
verdict: {policy: {quorum: 1}}
""")[0]


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is:\n\n{YAML}\nRequirement coverage:\n- all: by fix, then: test",
        f"A draft:\n```yaml\ngraph: {{}}\n```\nBetter:\n```\n{YAML}```\nDone.".replace("\n", "\r\n"),
        YAML.replace("run: make", "run: make, expect: all tests pass"),
        json.dumps({"graph": {"nodes": NODES, "edges": [{"from": "fix", "to": "test"}]}}, indent=1),
        json.dumps({"graph": {"nodes": NODES, "edges": [{"source": "fix", "target": "test"}]}}),
        json.dumps({"graph": {"nodes": NODES, "edges": [["fix", "test"]]}}),
    ],
)
def test_the_usual_slips_are_mended(reply):
    assert read_plan(reply)[0] == read_plan(YAML)[0]
    assert list(read_plan(reply)[0].graph) == ["fix", "test"]


def test_edits_apply_to_the_last_graph_and_give_a_reply_that_stands_alone():
    edits = "edits:\n- {node: test, remove: true}\n- {node: read, set: {role: critic, of: fix, expect: no bugs}}"
    plan, whole = read_plan(f"{edits}\nrails: {{max_cost_usd: 1}}", f"{YAML}rails: {{max_iterations: 2}}")
    assert plan.graph == {
        "fix": Node(role="executor", agent="w"),
        "read": Node(role="critic", of="fix", prompt="Expected: no bugs"),
    }
    assert (plan.limits, read_plan(whole)[0]) == ({"max_iterations": 2, "max_cost_usd": 1}, plan)


@pytest.mark.parametrize(
    ("reply", "earlier", "told"),
    [
        ("graph: [", "", "not valid YAML"),
        ("graph: text", "", "must be a mapping"),
        ("agents: {}", "", "no `graph`"),
        (f"{YAML}sandbox: {{mode: 'off'}}", "", 'cannot set "sandbox"'),
        (f"{YAML}edits: []", YAML, "not both"),
        ("edits: []", "", "no valid graph yet"),
        ("edits: [{node: tset, remove: true}]", YAML, 'Did you mean "test"'),
        ("edits: [{node: new, set: {agent: w}}]", YAML, 'needs the key "role"'),
        ("edits: [{node: fix}]", YAML, "an edit must be"),
        ("graph: {}", "", "does any work"),
        (f"{YAML}  more: {{role: planner, agent: w}}", "", "cannot hold one"),
        (YAML.replace("run:", "hidden: /etc, run:"), "", "`hidden`"),
        (f"{YAML}agents: {{x: {{adapter: nothing}}}}", "", "unknown adapter"),
    ],
)
def test_what_is_refused(reply, earlier, told):
    with pytest.raises(InvalidConfig, match=told):
        require_sound_plan(fitted(read_plan(reply, earlier)[0], LOOP), LOOP, {"mock"})


@pytest.mark.parametrize(
    ("reply", "power"),
    [
        (YAML.replace("make", "deploy"), 'runs a new command: "deploy"'),  # the user put it behind an approval
        (f"{YAML}agents: {{w: {{adapter: mock, permissions: full}}}}", '"w-2" is a new agent'),
        (YAML.replace("agent: w", "agent: r"), "only review"),
        (YAML, 'could outvote "audit"'),
    ],
)
def test_what_needs_an_approval(reply, power):
    assert power in "\n".join(new_powers(fitted(read_plan(reply)[0], LOOP), LOOP))


NAMES = st.sets(st.sampled_from(["plan", "approve", "audit", "unit", "unit-2", "w", "w-2", "r", "new"]), min_size=1)


@given(NAMES, NAMES, st.dictionaries(st.sampled_from(list(limits_of(LOOP.rails))), st.integers(1, 10**9)))
def test_a_plan_only_adds_and_tightens(nodes, agents, limits):
    written = {name: Node(role="executor", agent=min(agents)) for name in sorted(nodes)}
    plan = fitted(Plan(written, {name: Agent(adapter="shell") for name in sorted(agents)}, limits), LOOP)
    whole = spliced(LOOP, plan)
    graph = Graph.of(whole)
    assert LOOP.agents.items() <= whole.agents.items()
    assert len(graph.writers) == len(nodes)
    assert all(limits_of(whole.rails)[name] <= cap for name, cap in limits_of(LOOP.rails).items())
    for step in Graph.of(LOOP):
        assert (graph[step.id].kind, graph[step.id].node.run) == (step.kind, step.node.run)
        assert not step.votes or graph.writers <= graph.ancestors[step.id]
