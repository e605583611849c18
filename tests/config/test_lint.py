import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.config.lint import lint, require_sound
from nightrail.core.errors import ConfigError
from nightrail.core.graph import KINDS, Graph
from nightrail.core.loop import Agent, Check, Loop, Node

SOUND = {
    "agents": "{worker: {adapter: mock}, other: {adapter: mock, model: b}}",
    "checks": "[{name: unit, run: make test}]",
    "rails": "{max_iterations: 3, max_cost_usd: 1}",
}


def graph(nodes):
    return {"graph": f"{{fix: {{role: executor, agent: worker}}, {nodes}}}"}


def worker(keys):
    return {"agents": f"{{worker: {{{keys}}}}}"}


def rails(keys):
    return {"rails": f"{{max_iterations: 3, max_cost_usd: 1, {keys}}}"}


@pytest.fixture
def findings(read, root):
    def findings(changes):
        loaded = read("".join(f"{key}: {value}\n" for key, value in (SOUND | changes).items()))
        return lint(loaded.loop, loaded=loaded, adapters=["mock", "shell", "claude-code"], root=root)

    return findings


CRITIC = "role: critic, agent: other, of: fix"
CASES = [
    ("L001 error", "nothing verifies", {"checks": "[]"}),
    ("L002 warning", "default of 10", {"rails": "{max_iterations: 1}"}),
    ("L003 warning", "same model", graph("j: {role: judge, agent: worker}")),
    ("L004 warning", 'panel "c"', graph(f"c: {{{CRITIC}, panel: 3}}")),
    ("L005 error", 'Did you mean "fix"?', graph("g: {role: gate, after: fixx}")),
    ("L005 error", 'Did you mean "worker"?', graph("c: {role: critic, agent: wroker}")),
    ("L005 error", "needs the key `agent`", graph("c: {role: critic}")),
    ("L005 error", "needs a command", {"checks": "[' ']"}),
    ("L005 error", "no agent to clone", graph("t: {role: tester, run: a, panel: 2}")),
    ("L005 error", "no single reply", graph(f"c: {{{CRITIC}, panel: 2}}, j: {{role: judge, agent: other, of: c}}")),
    ("L005 error", "g -> g", graph("g: {role: gate, after: g}")),
    ("L005 error", "follows every writer", graph("w: {role: executor, agent: worker, after: unit}")),
    ("L005 error", "fall back on each other", worker("adapter: mock, fallback: worker")),
    ("L005 error", 'unknown agent "b"', worker("adapter: mock, fallback: b")),
    ("L008 error", "quorum of 2", {"verdict": "{policy: {quorum: 2}}"}),
    ("L009 warning", '"codex"', worker("adapter: mock, permissions: {raw: {codex: [-x]}}")),
    ("L010 warning", '"fix"', graph("t: {role: tester, run: a}") | {"checks": "[]"}),
    ("L011 warning", "no panel", graph(f"c: {{{CRITIC}, probe: true}}")),
    (
        "L012 warning",
        "all-pass",
        graph(f"c: {{{CRITIC}, probe: true, panel: 2}}, j: {{role: judge, agent: other, after: c}}")
        | {"verdict": "{policy: {quorum: 4}}"},
    ),
    ("L013 warning", "names no writer", graph("c: {role: critic, agent: other, blind: true}")),
    ("L013 warning", "`blind`", graph("g: {role: gate, blind: true}")),
    ("L014 warning", "`context`", graph(f"c: {{{CRITIC}, context: fresh}}")),
    ("L015 warning", "`adjudicate`", graph(f"c: {{{CRITIC}, adjudicate: true}}")),
    ("L016 error", "1 to 50", graph(f"c: {{{CRITIC}, panel: 1e12}}")),
    ("L016 error", "1 to 50", graph(f"c: {{{CRITIC}, panel: []}}")),
    ("L016 error", "500 nodes", graph(", ".join(f"c{n}: {{{CRITIC}, panel: 50}}" for n in range(10)))),
    ("L017 error", "an earlier check", {"checks": "[{name: check-2, run: a}, b]"}),
    ("L017 error", "the default graph", {"checks": "[{name: implement, run: a}]"}),
    ("L017 error", "a node", graph("unit: {role: gate}")),
    ("L017 error", "a clone", graph(f"c: {{{CRITIC}, panel: 2}}, c@2: {{role: gate}}")),
    ("L017 error", "cannot be a name", graph('"a\\nb": {role: gate}')),
    ("L018 error", '"worker"', {"agents": "{}"}),
    ("L019 error", 'Did you mean "claude-code"?', worker("adapter: claude")),
    ("L019 error", "needs a `command`", worker("adapter: shell")),
    ("L019 error", "variable's name", worker("adapter: mock, env: {A=B: c}")),
    ("L020 error", "exactly one", {"verdict": "{policy: {}}"}),
    ("L020 error", "exactly one", {"verdict": "{policy: {quorum: 1, weighted: 1}}"}),
    ("L021 warning", "`run`", graph(f"c: {{{CRITIC}, run: make}}")),
    ("L021 warning", "`rounds`", graph(f"c: {{{CRITIC}, rounds: 2}}")),
    ("L021 error", "`hidden`", graph(f"c: {{{CRITIC}, hidden: secret}}")),
    ("L021 error", "`when`", graph("g: {role: gate, when: db/}")),
    ("L022 warning", "all-pass", {"checks": "[{run: a, required: false}]"}),
    ("L023 error", "is for a planner", graph("w: {role: executor, agent: other, generates: graph}")),
    ("L023 error", "only one planner", graph("p: &p {role: planner, agent: other, generates: graph}, q: *p")),
    ("L023 error", "executor with a `panel`", graph("w: {role: executor, agent: other, race: true}")),
    ("L023 error", "no check decides", graph("w: {role: executor, panel: [other], race: true}")),
    ("L028 warning", "no pass is left", {"agents": "{worker: {adapter: mock, escalate: b}, b: {adapter: mock}}"}),
    ("L005 error", "escalates to the unknown agent", worker("adapter: mock, escalate: b") | rails("stall_after: 2")),
    ("L005 error", "escalate to each other", worker("adapter: mock, escalate: worker") | rails("stall_after: 2")),
    ("L025 error", "empty production pattern", rails("prod_patterns: [a, ' ']")),
    ("L025 error", "empty path", {"scope": "['']"}),
    ("L026 warning", "excludes nothing", {"scope": "['!docs']"}),
    ("L026 warning", "matches no file", rails("forbidden_paths: [prisma/]")),
    ("L026 warning", "each alternative", {"protect": "['*.{js,ts}']"}),
]


@pytest.mark.parametrize(("kind", "words", "changes"), CASES, ids=[f"{kind} {words}" for kind, words, _ in CASES])
def test_each_mistake_gives_one_finding(findings, kind, words, changes):
    (found,) = findings(changes)
    assert f"{found.rule} {found.level}" == kind
    assert words in found.message
    assert str(found).startswith(f"nightrail.yaml:{found.line}: ")


def test_sound_loops_have_no_finding(findings):
    assert findings({}) == []
    assert findings(graph(f"c: {{{CRITIC}, after: unit, blind: true, threshold: 0.9}}")) == []
    assert findings({"agents": "{worker: {adapter: shell, command: a}, prover: {adapter: shell, command: b}}"}) == []


def test_a_finding_points_at_its_own_key(read):
    loaded = read("""
        graph:
          ask:
            role: gate
            after: nothing
    """)
    with pytest.raises(ConfigError, match=r"^nightrail\.yaml:4: [^\n]*\[L005\]$"):
        require_sound(loaded.loop, loaded=loaded)


def test_rails_are_compared_with_the_files(findings, write):
    write(["db/schema.sql", "app/[id]/page.tsx", "vendor/lib/a.go", "node_modules/x/key.pem", "../shared.env"])
    sound = "forbidden_paths: [DB/, 'app/[id]/', 'vendor/**/*.go'], prod_env_files: [.env, ../shared.env]"
    assert findings(rails(sound)) == []
    sql, pem = findings({"protect": "['*.sql', '**/*.pem']"})
    assert sql.message.endswith('Did you mean "**/*.sql"?')
    assert pem.message.endswith("matches no file.")


def test_an_env_file_further_down_is_pointed_out(findings, write):
    write([".env", "api/.env", "node_modules/x/.env"])
    for keys in "forbidden_paths: [.env]", "prod_patterns: [amazonaws]":
        (found,) = findings(rails(keys))
        assert found.rule == "L027"
        assert '"api/.env"' in found.message
    assert findings(rails("forbidden_paths: [.env, api/.env]")) == []


def test_a_flood_of_errors_is_cut_short():
    agents = {f"a{number}": Agent(adapter="mock", fallback=f"b{number}") for number in range(300)}
    assert [found.rule for found in lint(Loop(agents=agents))] == ["L005"] * 20
    assert [found.rule for found in lint(Loop(checks=[Check(run="")] * 500))] == ["L016"]


def test_objects_are_validated_before_the_rules_read_them():
    assert [found.rule for found in lint(Loop(concurrency=0, checks=[Check(run="a", weight=-1)]))] == ["L006", "L007"]


_NAMES = st.sampled_from(["a", "b", "a@1", "check-1", "implement", ""])
_NODES = st.builds(
    Node,
    role=st.sampled_from(list(KINDS)),
    agent=st.just("worker"),
    run=st.just("true"),
    after=st.lists(_NAMES, max_size=1),
    of=st.none() | _NAMES,
    panel=st.sampled_from([None, None, 2, [], ["worker"]]),
    probe=st.booleans(),
)


@given(st.none() | st.dictionaries(_NAMES, _NODES, max_size=3), st.lists(st.none() | _NAMES, max_size=2))
def test_a_loop_with_no_error_has_a_graph_that_loses_no_node(nodes, names):
    loop = Loop(agents={"worker": Agent(adapter="mock")}, graph=nodes, checks=[Check(run="a", name=n) for n in names])
    if not any(found.level == "error" for found in lint(loop)):
        own = 1 if nodes is None else sum(2 if node.panel == 2 else 1 for node in nodes.values())
        assert len(Graph.of(loop).steps) == own + len(names)


def test_the_command_exits_1_on_errors_alone(bare):
    assert "nightrail init" in bare.cli("lint").stdout
    bare.write({"looprail.yaml": "agents: {worker: {adapter: mock}}\nchecks: [make]\n", "bad.yaml": "\nnmae: a"})
    warned, refused = bare.cli("lint"), bare.cli("lint", "bad.yaml", "--json")
    assert (warned.returncode, warned.stdout.splitlines()[-1]) == (0, "0 errors, 2 warnings")
    assert refused.returncode == 1
    (found,) = json.loads(refused.stdout)["findings"]
    assert (found["file"], found["line"], found["rule"]) == ("bad.yaml", 2, "L000")
