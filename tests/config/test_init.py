import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from sample import NIGHTRAIL, PASS

from nightrail.cli import init, templates
from nightrail.config.lint import lint
from nightrail.config.load import load, parse
from nightrail.config.starter import Choices, starter_config
from nightrail.config.survey import PROD_PATTERNS, Survey
from nightrail.config.templates import TEMPLATES
from nightrail.core.errors import ConfigError
from nightrail.core.globs import Globs
from nightrail.core.graph import Graph
from nightrail.core.loop import Agent, Check


@pytest.fixture
def run_init(root):
    def run_init(*args):
        result = CliRunner().invoke(init.command, args, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        loop = load(root / "nightrail.yaml").loop
        assert lint(loop, root=root) == []
        return loop, result.stderr

    return run_init


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("programs", [(), ("codex",), ("codex", "claude")])
@pytest.mark.parametrize("files", [[], ["go.mod", ".env", "api/.env", "db/migrate/1.rb"]])
def test_every_template_lints_clean_and_reviews_after_its_checks(run_init, install, write, template, programs, files):
    install(*programs)
    write(files)
    graph = Graph.of(run_init("--template", template)[0])
    checks = {step.id for step in graph if step.kind == "check"}
    reviews = [step.id for step in graph if step.kind == "review" and step.votes]
    assert reviews
    assert all(checks <= graph.ancestors[review] for review in reviews)


@pytest.mark.parametrize(
    ("programs", "args", "adapters", "warning"),
    [
        (("codex", "claude"), (), ["claude-code", "codex"], ""),
        (("codex", "claude"), ("--agent", "codex:gpt-5"), ["codex", "claude-code"], ""),
        (("codex", "claude"), ("--agent", "mock"), ["mock", "mock"], "the same agent"),
        (("aider",), (), ["aider", "aider"], "the same agent"),
        (("claude",), ("--reviewer", "copilot"), ["claude-code", "copilot-cli"], "copilot is not on the PATH"),
        ((), (), ["claude-code", "claude-code"], "None of claude, codex, copilot, gemini,"),
    ],
)
def test_the_reviewer_is_another_tool_where_there_is_one(run_init, install, write, programs, args, adapters, warning):
    install(*programs)
    write(["go.mod"])
    loop, warnings = run_init(*args)
    assert [agent.adapter for agent in loop.agents.values()] == adapters
    assert warning in warnings if warning else not warnings


def test_no_check_is_made_up(run_init):
    loop, warnings = run_init()
    assert loop.checks == []
    assert "no check was found" in warnings
    assert run_init("--force", "--check", "./t, all")[0].checks == [Check(run="./t, all")]


def test_rails_suit_the_project(run_init, write):
    env_files = [".env.test", "api/prod.env", 'it\'s "a": #b/[id]/.env', "!x/.env", os.fsdecode(b"\xff/.env")]
    others = [".env.example", "api/.env.local.sample", "node_modules/x/.env", "py/pyvenv.cfg", "py/.env", "src/env.ts"]
    railed = [".github/workflows/ci.yml", "shop/migrations/0001.py"]
    write([*env_files, *others, *railed, "tests/migrations/test_a.py", "shop/models.py"])
    loop, _ = run_init("--check", "make test")
    everything = [*env_files, *railed, *others, "tests/migrations/test_a.py", "shop/models.py"]
    assert list(filter(Globs(loop.rails.prod_env_files).matches, everything)) == env_files
    assert list(filter(Globs(loop.rails.forbidden_paths).matches, everything)) == env_files + railed
    assert (loop.protect, loop.rails.prod_patterns) == ("existing-tests", PROD_PATTERNS)
    assert "shop/migrations/" not in run_init("--force", "--template", "build-app")[0].rails.forbidden_paths


def test_a_production_match_is_told_without_its_value(run_init, write, monkeypatch):
    write({"api/.env.test": "DB=hunter2.AmazonAWS.example.invalid"})
    monkeypatch.setenv("QUEUE", "hunter2.herokuapp.example.invalid")
    _, warnings = run_init()
    assert 'api/.env.test points at production (matched "amazonaws")' in warnings
    assert "the variable QUEUE" in warnings
    assert "hunter2" not in warnings


@pytest.mark.parametrize("name", ["nightrail.yaml", "looprail.yaml", ".looply/config.yaml"])
def test_a_config_is_neither_replaced_nor_shadowed_without_force(run_init, root, write, monkeypatch, name):
    write({name: "name: mine", "sub/file": ""})
    monkeypatch.chdir(root / "sub")
    with pytest.raises(ConfigError, match="--force"):
        run_init()
    assert (root / name).read_text() == "name: mine"
    assert ("no longer read" in run_init("--force")[1]) == (name != "nightrail.yaml")


def test_a_mistyped_adapter_writes_nothing(run_init, root):
    with pytest.raises(ConfigError, match='Did you mean "codex"'):
        run_init("--agent", "codx")
    assert not (root / "nightrail.yaml").exists()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1) | st.sampled_from(["null", "no"]))
def test_any_text_survives_being_written(text):
    agent = Agent(adapter="shell", command=text)
    choices = Choices(TEMPLATES["refactor"], text, agent, agent, [Check(run=text)], Survey([], [], []))
    loop, _ = parse(starter_config(choices))
    assert (loop.goal, loop.agents["worker"], loop.checks) == (text, agent, choices.checks)


@pytest.mark.parametrize(
    ("typed", "code"), [("refactor\nTidy up\ncodex\n\nmake\ny\n", 0), ("\n\n\n\n\nn\n", 130), ("\x04", 130)]
)
def test_a_terminal_is_asked(root, typed, code):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, typed.encode())
        done = subprocess.run([*NIGHTRAIL, "init"], stdin=terminal, capture_output=True, timeout=30)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert done.returncode == code
    if code:
        assert not (root / "nightrail.yaml").exists()
    else:
        loop = load(root / "nightrail.yaml").loop
        assert (loop.goal, loop.agents["worker"].adapter, loop.checks[0].run) == ("Tidy up", "codex", "make")


def test_a_new_config_takes_a_failing_test_to_verified_unedited(bare):
    bare.env["PATH"] = os.path.dirname(sys.executable) + os.pathsep + bare.env["PATH"]
    bare.write({"sums.py": "TOTAL = 1\n", "tests/test_sums.py": "import sums\ndef test(): assert sums.TOTAL == 22\n"})
    worker = "cat >/dev/null; echo 'TOTAL = 22' > sums.py"
    assert bare.cli("init", "--yes", "--agent", worker, "--reviewer", f"cat >/dev/null; {PASS}").returncode == 0
    done = bare.cli("run", "--json")
    assert json.loads(done.stdout)["status"] == "verified", done.stderr


def test_a_spec_must_be_a_file_of_the_project_with_text_in_it(root, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "spec.md"
    outside.write_text("Add up.")
    (root / "empty.md").touch()
    for path, told in (outside, "outside the project"), ("empty.md", "is empty"), ("absent.md", "does not exist"):
        result = CliRunner().invoke(init.command, ["--from-spec", str(path)])
        assert told in f"{result.output}{result.exception}"
    assert not (root / "nightrail.yaml").exists()


def test_templates_are_listed():
    listed = json.loads(CliRunner().invoke(templates.command, ["--json"]).stdout)
    lines = CliRunner().invoke(templates.command).stdout.splitlines()
    assert [each["name"] for each in listed] == [line.split()[0] for line in lines] == list(TEMPLATES)
