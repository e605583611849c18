import pytest
from agents.calling import PROGRAMS

from nightrail.agents.claude import ClaudeCall
from nightrail.agents.cli import simple_commands
from nightrail.agents.registry import get_adapter
from nightrail.core.loop import Permissions
from nightrail.workspace.jail import Jail

every_cli = pytest.mark.parametrize("adapter", PROGRAMS)


@every_cli
def test_a_missing_program_names_its_installer(caller, adapter):
    fault = caller.call(adapter).fault
    assert (fault.kind, "install" in fault.message) == ("config", True)
    assert "not installed" in get_adapter(adapter).login_fault(caller.agent(adapter))


@every_cli
def test_raw_flags_reach_a_writer_and_never_a_review(caller, adapter):
    agent = {"model": "big", "permissions": Permissions(raw={adapter: ["--mine"], "other": ["--theirs"]})}
    for read_only in (False, True):
        assert caller.play(adapter, [], agent=agent, read_only=read_only).fault.kind == "transient"
    assert [{"big", "--mine", "--theirs"} & set(argv) for argv in caller.commands] == [{"big", "--mine"}, {"big"}]


@every_cli
def test_a_refused_flag_is_a_config_fault(caller, adapter):
    assert caller.play(adapter, [], "sys.exit('error: unknown option --mine')").fault.kind == "config"


@pytest.mark.parametrize(
    ("adapter", "variable"),
    [
        ("gemini", "GEMINI_API_KEY"),
        ("codex", "CODEX_API_KEY"),
        ("copilot-cli", "GH_TOKEN"),
        ("aider", "OPENAI_API_KEY"),
    ],
)
def test_a_key_in_the_environment_is_a_login(caller, monkeypatch, adapter, variable):
    monkeypatch.setattr("os.environ", {})
    monkeypatch.chdir(caller.cwd)
    caller.install(adapter, "sys.exit(1)")
    assert "not logged in" in get_adapter(adapter).login_fault(caller.agent(adapter))
    assert get_adapter(adapter).login_fault(caller.agent(adapter, {variable: "made-up"})) is None


@pytest.mark.parametrize("code", [0, 1])
def test_claude_is_asked_about_its_login(caller, code):
    caller.install("claude-code", f"sys.exit({code})")
    fault = get_adapter("claude-code").login_fault(caller.agent("claude-code"))
    assert (bool(fault), caller.commands) == (bool(code), [["auth", "status"]])


def test_checks_are_split_into_commands_outside_their_quotes():
    checks = ("cd web && npm test 2>&1 | tail", "python -c 'a; b'", "cd web")
    assert simple_commands(checks) == ["cd web", "npm test 2>&1", "tail", "python -c 'a; b'"]


def test_a_jail_gets_the_moved_state_folder_with_its_settings_read_only(caller):
    state = caller.folder / "state"
    state.mkdir()
    (state / "CLAUDE.md").write_text("mine")
    agent = caller.agent("claude-code", {"CLAUDE_CONFIG_DIR": str(state)})
    jail = ClaudeCall(caller.request(agent, jail=Jail(project=caller.cwd, folder=caller.cwd)), caller.watch).jail()
    assert jail.writable == (state,)
    assert {state / "settings.json", state / ".claude.json", state / "hooks"} <= set(jail.readable)
    assert all(path.exists() for path in jail.readable)
    assert (state / "CLAUDE.md").read_text() == "mine"
