import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.config.find import find_project
from nightrail.config.load import load, parse, validate
from nightrail.core.errors import ConfigError
from nightrail.core.loop import Agent, Check, Loop, Node, Rails, Sandbox

CLEAN = 'goal: |\n  Café 🚀\n  now\nagents:\n  worker: {adapter: mock}\nchecks:\n  - run: "true"\n'
EXPECTED = Loop(goal="Café 🚀\nnow\n", agents={"worker": Agent(adapter="mock")}, checks=[Check(run="true")])
AS_JSON = {"goal": EXPECTED.goal, "agents": {"worker": {"adapter": "mock"}}, "checks": [{"run": "true"}]}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}...\n",
        f"{CLEAN}---\n",
        CLEAN.replace(": ", ":\t").replace("checks", "\t\nchecks"),
        CLEAN + "rails:\nscope:\ngraph:\nverdict: ~\n",
        CLEAN.replace('run: "true"', "true"),
        json.dumps(AS_JSON, indent="\t"),
        json.dumps(AS_JSON, separators=(",", ":")),
    ],
)
def test_every_spelling_gives_the_same_loop(read, text):
    assert read(text.encode()).loop == EXPECTED


def test_scalars_are_yaml_1_2_and_text_stays_as_typed(read):
    loop = read("""
        name: 2024
        agents: {no: {adapter: mock, model: 4.10, env: {PORT: 08080, ON: on, DEBUG: True}}}
        graph:
          1: {role: executor, agent: no}
          2: {role: tester, run: true, after: 1, timeout_ms: 1e3}
        sandbox: {mode: off}
        rails: {max_tokens: 2e7, max_iterations: 010, forbidden_paths: db/}
        protect: spec/**
    """).loop
    assert loop == Loop(
        name="2024",
        agents={"no": Agent(adapter="mock", model="4.10", env={"PORT": "08080", "ON": "on", "DEBUG": "True"})},
        graph={
            "1": Node(role="executor", agent="no"),
            "2": Node(role="tester", run="true", after="1", timeout_ms=1000),
        },
        sandbox=Sandbox(mode="off"),
        rails=Rails(max_tokens=20_000_000, max_iterations=10, forbidden_paths=["db/"]),
        protect=["spec/**"],
    )


def test_own_keys_win_a_merge_then_the_earliest_source(read):
    loaded = read("""
        x-one: &one {adapter: codex, model: first}
        x-two: &two {adapter: aider, model: second, fallback: b}
        agents:
          a: {model: own, <<: [*one, *two]}
          b: *one
    """)
    assert loaded.loop.agents == {
        "a": Agent(adapter="codex", model="own", fallback="b"),
        "b": Agent(adapter="codex", model="first"),
    }
    assert loaded.lines["agents", "a", "fallback"] == 2
    assert loaded.lines["agents", "a", "model"] == 4


@pytest.mark.parametrize(
    ("typed", "prose"),
    [
        ("Is it fast, safe, and short?", None),
        ("Café 🚀,naïve ,  'so', see file:line, 3.10, null", None),
        ("fast, safe, safe, blind, role", None),
        ("Look at a,\n    b and\n    c,\n\n    then d", "Look at a, b and c,\nthen d"),
    ],
)
@pytest.mark.parametrize(
    "shape",
    [
        "graph:\n  n: {role: judge, threshold: 0.9, rubric: PROSE }",
        "goal: 🚀é\r\ngraph:\r\n  n: {role: judge, rubric: PROSE,\r\n    threshold: 0.9,}",
        '{"graph": {"n": {"rubric": PROSE, "threshold":0.9, "role": "judge"}}}',
    ],
)
def test_prose_inside_braces_is_kept(read, shape, typed, prose):
    node = read(shape.replace("PROSE", typed).encode()).loop.graph["n"]
    assert node == Node(role="judge", threshold=0.9, rubric=prose or typed)


_PHRASE = st.text("aé0 ?!.'()/-", max_size=8).map(lambda rest: f"w{rest}".rstrip())


@given(st.lists(_PHRASE, min_size=2, max_size=5), st.sampled_from([", ", ",", " ,  "]))
def test_any_phrases_between_commas_come_back_as_typed(phrases, comma):
    prose = comma.join(phrases)
    loop, _ = parse(f"graph: {{n: {{prompt: {prose}, role: critic}}}}")
    assert loop.graph["n"].prompt == prose


BOMB = "x-0: &a0 [a, a]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSALS = [
    ("name: a\nprotcet: tests", ':2: unknown key "protcet". Did you mean "protect"?'),
    ("rails:\n  maxIterations: 3", ':2: unknown key "maxIterations" in rails. Did you mean "max_iterations"?'),
    ("max_cost_usd: 3", 'It belongs under "rails"'),
    ("rails: {protect: tests}", "It belongs at the top level"),
    ("rails: {x-a: 1}", 'unknown key "x-a"'),
    ("goal: a\nname: b\ngoal: c", ':3: duplicate key "goal", first set on line 1'),
    ("graph:\n  n: {role: critc}", 'not "critc". Did you mean "critic"?'),
    ("graph:\n  n: {agent: a}", ':2: graph.n needs the key "role"'),
    ("graph: {n: {role: judge, prompt: a, b, treshold: 0.9}}", 'Did you mean "threshold"?'),
    ("graph: {n: {role: judge, prompt: a, b, threshold:0.9}}", "Put a space after the colon"),
    ("graph: {n: {role: judge, prompt: a, threshold: 0.9, b}}", 'the comma before "b"'),
    ("graph: {n: {role: judge, blind: yes}}", 'must be true or false, not "yes"'),
    ("graph: {n: {role: judge, panel: 2.5}}", "a whole number"),
    ("checks: [{run: cut -d, -f1}]", 'the comma before "-f1" ends the value of "run"'),
    ("checks:\n- run: ! grep TODO a", ':2: YAML reads a leading "!" as a tag'),
    ("checks:\n- run: [ -f a ]", "not a list. If this is text, put it in quotes"),
    ("checks:\n- run:", "checks[0].run must be text, but has no value"),
    ("checks:\n- {run: a, required: }", "must be true or false, but has no value"),
    ('checks: ["a\\0"]', "holds a NUL"),
    ("goal: Mend issue #12 today", 'YAML reads "#12" as a comment'),
    ("protect: tets", 'Did you mean "tests"?'),
    ("protect: true", "not true"),
    ("protect:\n  - *.lock", ":2: not valid YAML"),
    ("rails: {max_wall_minutes: 5m}", 'must be a number (above 0), not "5m"'),
    ("rails: {max_cost_usd: .nan}", "[L002]"),
    ("rails: {max_cost_usd: 1e999}", "Numbers are limited"),
    ('rails: {max_iterations: "3"}', "Remove the quotes"),
    ("checks: [{run: a, weight: 0}]", "[L006]"),
    ("concurrency: many", "[L007]"),
    ("rails:\n\tmax_iterations: 3", ":2: this line is indented with a tab"),
    ("name: a\ngoal: Mend this: now", ":2: not valid YAML"),
    ('goal: "C:\\project"', "use single quotes"),
    ("name: é\ngoal: \x1b[2J", ":2: this line holds the control character U+001B"),
    ("name: a\n---\nname: b", ":3: a second YAML document"),
    ("x-a: &a [*a]", "no anchor &a"),
    ("<<: 3", '"<<" takes a mapping'),
    ("# nothing", "the file is empty"),
    ("- a", "the config must be a mapping"),
    ("goal: é".encode("latin-1"), "Save it as UTF-8"),
    (BOMB, "more than 50,000 values"),
    (f"x-a: &a {'a' * 500_000}\nchecks: [{'*a,' * 20}]", "more than 50,000 values"),
    ("goal: " + "[" * 30 + "]" * 30, "nested more than 20"),
    ("goal: " + "[" * 100_000, "nest"),
    ("protect: tests.", 'Did you mean "tests"?'),
    ("```yaml\nname: a\n```", "line 1 is a Markdown fence"),
    ("name: a\ngoal:\xa0b\nledger: true", "line 2 has a no-break space"),
    ("name: a\n<<<<<<< HEAD\ngoal: b", "line 2 is a merge conflict marker"),
    ('{\n // why\n "name": "a"}', "line 2 is a JavaScript comment"),
    ("#" * 1_000_001, "over 1,000,000 bytes"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_a_refusal_names_the_place_and_the_cause(read, text, message):
    with pytest.raises(ConfigError) as raised:
        read(text)
    assert str(raised.value).startswith("nightrail.yaml:")
    assert message in str(raised.value)


def test_all_mistakes_are_listed_once(read):
    with pytest.raises(ConfigError) as raised:
        read("agents:\n  a: {adaptor: mock}\nconcurrency: 0\n")
    assert [finding.line for finding in raised.value.findings] == [2, 3]
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(("name", "message"), [("absent.yaml", "no such file"), (".git", "Is a directory")])
def test_an_unreadable_file_is_named(root, name, message):
    with pytest.raises(ConfigError, match=f"{name}: .*{message}"):
        load(root / name)


_PIECES = [*"{}[],:?&*!#|>'\"- \n\t", "a", "1", ": ", "\n  ", "<<", "&a ", "*a", "graph", "prompt", "checks", "---"]


@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join), st.sampled_from(["", "graph: {n: {prompt: a"]))
def test_any_text_is_a_loop_or_an_error_with_a_line(text, start):
    try:
        loop, _ = parse(start + text)
    except ConfigError as error:
        assert all(finding.line for finding in error.findings)
    else:
        assert validate(loop) == loop


@pytest.mark.parametrize(
    ("loop", "place"),
    [
        (Loop(rails=Rails(max_cost_usd=float("nan"))), "rails.max_cost_usd"),
        (Loop(rails=Rails(max_cost_usd=float("inf"))), "rails.max_cost_usd"),
        (Loop(checks=[Check(run="a", weight=True)]), r"checks\[0\].weight"),
        (Loop(agents={"a": Agent(adapter="mock", model=4.10)}), "agents.a.model"),
        (Loop(agents={1: Agent(adapter="mock")}), "keys of agents"),
        (Loop(checks=[Node(role="tester", run="a")]), '"role"'),
        (Loop(goal=object()), "goal must be text"),
    ],
)
def test_objects_are_held_to_the_same_types(loop, place):
    with pytest.raises(ConfigError, match=place):
        validate(loop)


def test_objects_may_use_tuples_paths_and_bare_commands():
    loop = Loop(checks=("true",), rails=Rails(forbidden_paths=(Path("db"), "ci/")))
    assert validate(loop) == Loop(checks=[Check(run="true")], rails=Rails(forbidden_paths=["db", "ci/"]))


def test_the_first_config_name_wins_from_any_subfolder(root, write):
    write(["a/b/file", "../nightrail.yaml"])
    assert find_project(root / "a/b") == (root, None)
    for name in ".looply/config.yaml", "looprail.yaml", "nightrail.yaml":
        write([name])
        assert find_project(root / "a/b") == find_project(root / ".looply") == (root, root / name)
    write(["a/looprail.yaml"])
    assert find_project(root / "a/b") == (root / "a", root / "a/looprail.yaml")


def test_the_home_folder_is_a_project_only_from_itself(root, write):
    write(["../home/.git/HEAD", "../home/nightrail.yaml", "../home/code/file", "../nightrail.yaml", "../other/file"])
    home = root.parent / "home"
    assert find_project(home / "code") == (home / "code", None)
    assert find_project(root.parent / "other") == (root.parent / "other", None)
    assert find_project(home) == (home, home / "nightrail.yaml")


def test_an_empty_git_folder_above_is_no_project(tmp_path):
    for name in (".git", "work"):
        (tmp_path / name).mkdir()
    assert find_project(tmp_path / "work") == (tmp_path / "work", None)
