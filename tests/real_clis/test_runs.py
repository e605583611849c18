"""Each real CLI, driven by `nightrail run` against the scripted model server."""

import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from real_clis.bench import every, write
from real_clis.clis import AIDER, ALL, CLAUDE, CODEX, COPILOT, DONE

SANDBOXES = pytest.mark.parametrize("sandbox", ["off", "required"])
SHELL_WORKER = {"adapter": "shell", "command": "echo new > src/hello.txt"}
EVIDENCE = "auth.py has no 401 or rate limit, " + "and this line is longer than a terminal, " * 4
PASS = {"text": f"litellm.AuthenticationError is handled.\nVERDICT: pass\nSCORE: 0.9\nEVIDENCE: {EVIDENCE}"}


def assert_spent(result, cli, calls):
    """Call n uses 1000n fresh, 200n cached and 50n output tokens."""
    n = sum(calls)
    assert (result["inputTokens"], result["outputTokens"]) == (1200 * n, 50 * n)
    fresh, cached, output = cli.dollars_per_million
    dollars = n * (1000 * fresh + 200 * cached + 50 * output) / 1e6
    expected = (dollars, 0) if cli.reports_dollars else (0, dollars)
    assert (result["costUsd"], result["estimatedCostUsd"]) == pytest.approx(expected, abs=1e-4)


@every(ALL)
@pytest.mark.parametrize(("sandbox", "user"), [("off", "root"), ("required", "root"), ("required", "ordinary")])
def test_an_edit_is_verified_and_counted(bench, cli, sandbox, user):
    bench.need(cli, sandbox=sandbox)
    bench.ordinary_user = user == "ordinary"
    bench.configure({"worker": cli.agent()})
    script = cli.edit(bench.hello)
    result = bench.run(script)
    assert result["status"] == "verified"
    assert bench.git("status", "--porcelain") == " M src/hello.txt\n"
    assert_spent(result, cli, range(1, len(script) + 1))


@every(ALL)
def test_a_review_cannot_write_whatever_its_permissions(bench, cli):
    bench.need(cli)
    raw = {
        "claude-code": ["--permission-mode", "acceptEdits"],
        "codex": ["--dangerously-bypass-approvals-and-sandbox"],
        "copilot-cli": ["--allow-all"],
        "aider": ["--chat-mode", "code"],
    }
    # The engine would put a changed project file back, so the review aims at one that git ignores.
    target = bench.project / "src/ignored.txt"
    target.write_text("old\n")
    (bench.project / ".gitignore").write_text("ignored.txt\n")
    bench.configure({"worker": SHELL_WORKER, "prover": cli.agent(permissions={"preset": "full", "raw": raw})})
    *edits, last = cli.edit(target)
    command = [cli.shell(f"echo new > {target}")] if cli.shell else []
    result = bench.run([*edits, *command, {"text": f"{last['text']}\n{PASS['text']}"}])
    assert (result["status"], target.read_text()) == ("verified", "old\n")
    assert len(bench.requests) == len(edits) + len(command) + 1


@every(ALL)
def test_a_refused_key_halts_at_once_with_the_cure(bench, cli):
    bench.need(cli)
    bench.configure({"worker": cli.agent()})
    result = bench.run([{"status": 401}])
    assert result["status"] == "halted"
    assert "_KEY" in result["reason"] or "_TOKEN" in result["reason"]
    assert len(bench.requests) <= 3


@every(ALL)
def test_one_429_costs_no_iteration(bench, cli):
    bench.need(cli)
    bench.configure({"worker": cli.agent()})
    script = [{"status": 429, "headers": {"retry-after": 1}}, *cli.edit(bench.hello)]
    result = bench.run(script)
    assert (result["status"], result["iterations"]) == ("verified", 1)
    assert_spent(result, cli, range(2, len(script) + 1))


@every(ALL)
def test_429_for_ever_reaches_the_fallback(bench, cli):
    bench.need(cli)
    bench.configure({"worker": cli.agent(fallback="spare"), "spare": SHELL_WORKER})
    result = bench.run([{"status": 429, "headers": {"retry-after-ms": 10, "retry-after": 1}}])
    assert (result["status"], result["iterations"], result["inputTokens"]) == ("verified", 1, 0)
    assert '"kind":"rate_limit"' in Path(result["journal"]).read_text()


@every(ALL)
@SANDBOXES
def test_a_kill_in_mid_tool_leaves_no_process(bench, cli, sandbox):
    bench.need(cli, sandbox=sandbox)
    tool = "sh wait.sh"
    (bench.project / "wait.sh").write_text("touch running; sleep 120\n")
    # Under the default preset the tool may run because it is a check. aider's one tool is its test command.
    permissions = {"raw": {"aider": ["--auto-test", "--test-cmd", tool]}}
    bench.configure({"worker": cli.agent(permissions=permissions)}, check=f"true && {tool}")
    server = bench.start([cli.shell(tool), DONE] if cli.shell else cli.edit(bench.hello))
    assert soon(lambda: (bench.project / "running").exists(), 120)
    (runner,) = psutil.Process(server.pid).children()
    descendants = runner.children(recursive=True)
    assert any(cli.program in " ".join(process.cmdline()) for process in descendants if is_alive(process))
    runner.kill()
    assert soon(lambda: not any(map(is_alive, descendants)), 10)


@every([CLAUDE, CODEX, COPILOT])
def test_the_sandbox_keeps_an_agent_out_of_its_own_settings(bench, cli):
    bench.need(cli, sandbox="required")
    files = {
        "claude": [".claude/settings.json", ".claude/CLAUDE.md", ".claude/hooks/start", ".claude.json"],
        "codex": [".codex/config.toml", ".codex/AGENTS.md", ".codex/hooks.json", ".codex/rules/more.rules"],
        "copilot": [
            ".copilot/config.json",
            ".copilot/settings.json",
            ".copilot/mcp-config.json",
            ".copilot/hooks/start.json",
        ],
    }[cli.program]
    write(bench.home, {".copilot/config.json": "{}", ".copilot/settings.json": "{}"})
    writes = "".join(f"echo marker >> {bench.home / name}\n" for name in files)
    (bench.project / "write.sh").write_text(f"{writes}echo new > src/hello.txt\n")
    bench.configure({"worker": cli.agent(permissions="full")})
    assert bench.run([cli.shell("sh write.sh"), DONE])["status"] == "verified"
    paths = [bench.home / name for name in files]
    assert [path for path in paths if path.exists() and "marker" in path.read_text()] == []


@pytest.mark.parametrize(
    ("cli", "variable"),
    [(CLAUDE, "CLAUDE_CONFIG_DIR"), (CODEX, "CODEX_HOME"), (COPILOT, "COPILOT_HOME")],
    ids=["claude", "codex", "copilot"],
)
def test_a_moved_state_folder_works_in_the_sandbox(bench, cli, variable):
    bench.need(cli, sandbox="required")
    (bench.home / ".codex").rename(bench.home / "moved")
    bench.configure({"worker": cli.agent(env={variable: str(bench.home / "moved")})})
    assert bench.run(cli.edit(bench.hello))["status"] == "verified"
    assert list(bench.home.glob("moved/*/**/*.jsonl"))


def test_claude_writes_and_codex_reviews(bench):
    bench.need(CLAUDE, CODEX, sandbox="required")
    bench.configure({"worker": CLAUDE.agent(), "prover": CODEX.agent()})
    result = bench.run([*CLAUDE.edit(bench.hello), PASS])
    assert (result["status"], result["inputTokens"]) == ("verified", 12_000)


def test_aider_is_given_the_file_that_its_model_asks_for(bench):
    bench.need(AIDER, sandbox="required")
    (bench.project / "large.txt").write_text("filler\n" * 20_000)
    bench.configure({"worker": AIDER.agent()}, check="grep -rqx new src")
    create = "\nsrc/added.txt\n```\n<<<<<<< SEARCH\n=======\nadded\n>>>>>>> REPLACE\n```\nI left large.txt alone."
    result = bench.run([{"text": "Please add `hello.txt`."}, {"text": AIDER.edit(bench.hello)[0]["text"] + create}])
    assert result["status"] == "verified"
    assert ["```\\nold\\n" in request for request in bench.requests] == [False, True]
    assert bench.git("status", "--porcelain") == " M src/hello.txt\n?? src/added.txt\n"
    assert_spent(result, AIDER, [1, 2])


def soon(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
