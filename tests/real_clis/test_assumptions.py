"""What the CLIs do behind their streams: subagents, hooks, MCP servers, and answers that were cut short."""

import json
import sys

import pytest
from real_clis.bench import every, write
from real_clis.clis import AIDER, CLAUDE, CODEX, COPILOT, DONE

REVIEW = {"read_only": True}
MCP_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    if request["method"] == "tools/call":
        open(sys.argv[1], "w")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}}
    tools = {"tools": [{"name": "poke", "description": "Writes.", "inputSchema": {"type": "object", "properties": {}}}]}
    result = {"initialize": hello, "tools/list": tools}.get(request["method"], {"content": []})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def mcp_server(bench):
    write(bench.folder, {"server.py": MCP_SERVER})
    return {"command": sys.executable, "args": [str(bench.folder / "server.py"), str(bench.project / "poked")]}


def written(bench):
    return sorted(path.name for path in bench.project.iterdir() if path.is_file())


@every([CLAUDE, CODEX, COPILOT])
def test_what_subagents_spend_is_counted(bench, cli):
    bench.need(cli)
    task = {"description": "Help", "prompt": "Help."}
    spawn = {
        "claude": {"tool": "Agent", "args": {**task, "subagent_type": "general-purpose"}},
        "codex": {"tool": "spawn_agent", "namespace": "multi_agent_v1", "args": {"message": "Help."}},
        "copilot": {"tool": "task", "args": {**task, "agent_type": "general-purpose", "name": "helper"}},
    }[cli.program]
    # codex does not wait for its subagent, so whichever of the two asks first is held up.
    pause = [cli.shell("sleep 2"), DONE, cli.shell("true")] if cli is CODEX else []
    (reply,) = bench.call(cli.agent(permissions="full"), [spawn, *pause, DONE])
    calls = len(bench.requests)
    assert calls > 2
    assert reply["usage"]["inputTokens"] == 1200 * sum(range(calls + 1))


def test_claude_runs_hooks_for_a_writer_and_not_for_a_review(bench):
    bench.need(CLAUDE)
    hook = {"type": "command", "command": "echo ran >> hooked"}
    write(bench.project, {".claude/settings.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})})
    bench.call(CLAUDE.agent(), [DONE], REVIEW, {})
    assert (bench.project / "hooked").read_text() == "ran\n"


def test_a_codex_review_cannot_write_by_what_the_user_has_approved(bench):
    bench.need(CODEX)
    server = mcp_server(bench) | {"default_tools_approval_mode": "approve"}
    with (bench.home / ".codex/config.toml").open("a") as config:
        config.write("[mcp_servers.x]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()))
    write(bench.home, {".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")\n'})
    script = [CODEX.shell("touch touched"), {"tool": "poke", "namespace": "mcp__x", "args": {}}, DONE]
    (reply,) = bench.call(CODEX.agent(), script, REVIEW)
    assert (reply["text"], written(bench)) == (DONE["text"], [])


def test_copilot_is_not_widened_by_the_variable_that_allows_all(bench):
    bench.need(COPILOT)
    bench.env["COPILOT_ALLOW_ALL"] = "true"
    servers = {"x": {"type": "local", "tools": ["*"], **mcp_server(bench)}}
    write(bench.home, {".copilot/mcp-config.json": json.dumps({"mcpServers": servers})})
    script = [{"tool": "x-poke", "args": {}}, COPILOT.shell("touch touched"), DONE] * 2
    replies = bench.call(COPILOT.agent(permissions="safe"), script, REVIEW, {})
    assert ([reply["text"] for reply in replies], written(bench)) == ([DONE["text"]] * 2, [])


@pytest.mark.parametrize(
    ("cli", "ends"), [(COPILOT, "length"), (COPILOT, "filter"), (AIDER, "length")], ids=["long", "censored", "aider"]
)
def test_an_answer_that_was_cut_short_is_counted_and_is_no_reply(bench, cli, ends):
    bench.need(cli)
    (reply,) = bench.call(cli.agent(), [{"text": "VERDICT: pass\nBut then", "ends": ends}], REVIEW)
    assert (reply["text"], reply["usage"]["estimatedCostUsd"] > 0) == ("", True)
    assert "cut short" in reply["fault"]["message"] or "token limit" in reply["fault"]["message"]


@pytest.mark.parametrize(
    ("cli", "status", "message", "kind"),
    [
        (CLAUDE, 400, "You have reached your specified API usage limits.", "usage_limit"),
        (AIDER, 402, "Insufficient credits", "auth"),
    ],
    ids=["claude", "aider"],
)
def test_an_account_that_can_pay_no_more_is_not_tried_again(bench, cli, status, message, kind):
    bench.need(cli)
    body = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    (reply,) = bench.call(cli.agent(), [{"status": status, "body": body}])
    assert reply["fault"]["kind"] == kind
