import json
import subprocess
import sys
from pathlib import Path

import pytest
from agents.calling import PRELUDE

from nightrail.agents.acp_rules import is_granted
from nightrail.agents.registry import get_adapter

AGENT = """
def update(kind, /, **fields):
    emit({"method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}})
def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})
def ask(method, **params):
    emit({"id": 1, "method": method, "params": {"sessionId": "s", **params}})
    return json.loads(input())
def end(reason="end_turn", **more):
    emit({"id": request["id"], "result": {"stopReason": reason, **more}})
def fail(code, message):
    emit({"id": request["id"], "error": {"code": code, "message": message}})
print("A banner that is not JSON")
heard = []
while (request := json.loads(input()))["method"] != "session/prompt":
    heard.append(request)
    emit({"id": request["id"], "result": RESULTS.get(request["method"], {})})
"""


@pytest.fixture
def turn(caller):
    def turn(code, session=(), version=1, agent=(), **fields):
        results = {"initialize": {"protocolVersion": version}, "session/new": {"sessionId": "s", **dict(session)}}
        program = caller.bin / "my-agent"
        prelude = PRELUDE.format(python=sys.executable, record=str(caller.folder / "argv"))
        program.write_text(f"{prelude}RESULTS = {results}{AGENT}{code}\nsys.stdin.read()")
        program.chmod(0o755)
        return caller.call("acp", {"command": "my-agent", **dict(agent)}, **fields)

    return turn


def test_the_reply_is_what_follows_the_last_tool_and_no_count_is_not_free(turn):
    code = "say('VERDICT: pass'); update('tool_call', toolCallId='1', title='ls'); update('from_the_future'); say('A 401 '); say('is fine.'); end()"
    reply = turn(code, agent={"model": "gpt-4.1", "command": "my-agent {model}"})
    assert (reply.text, reply.usage.dollars, reply.usage.unpriced_tokens > 0) == ("A 401 is fine.", 0, True)


def test_a_review_picks_a_mode_and_is_refused_edits_files_and_terminals(turn):
    modes = {
        "currentModeId": "yolo",
        "availableModes": [{"id": name, "name": name} for name in ("yolo", "plan", "ask")],
    }
    code = """
options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
update("tool_call", toolCallId="1", title="Edit a.txt", kind="edit")
edit = ask("session/request_permission", toolCall={"toolCallId": "1"}, options=options)["result"]["outcome"]["optionId"]
others = [ask(method, path="a.txt", content="", command="ls")["error"]["code"] for method in ("fs/write_text_file", "terminal/create")]
say(json.dumps([heard[-1]["params"]["modeId"], edit, others])); end()
"""
    reply = turn(code, {"modes": modes}, agent={"permissions": "full"}, read_only=True)
    assert (json.loads(reply.text), reply.denied) == (["ask", "reject_once", [-32601, -32601]], ("Edit a.txt",))


@pytest.mark.parametrize(
    ("tool", "presets"),
    [
        ({"kind": "read"}, [None, "safe", "standard", "full"]),
        ({"kind": "edit", "locations": [{"path": "/work/a"}, {"path": "b"}]}, ["safe", "standard", "full"]),
        ({"kind": "delete", "locations": [{"path": "/work/../a"}]}, ["full"]),
        ({"kind": "execute", "title": "cd web && npm test"}, ["safe", "standard", "full"]),
        ({"kind": "execute", "rawInput": {"command": ["bash", "-lc", "npm test"]}}, ["safe", "standard", "full"]),
        ({"kind": "execute", "title": "npm test", "rawInput": {"command": "npm test; rm a"}}, ["standard", "full"]),
        ({"kind": "edit", "rawInput": {"file_path": "/elsewhere"}}, ["full"]),
        ({"kind": "edit"}, ["standard", "full"]),
        ({"kind": "execute"}, ["standard", "full"]),
        ({"title": "npm test"}, ["standard", "full"]),
        ({"kind": "switch_mode"}, ["full"]),
    ],
)
def test_what_each_preset_grants(tool, presets):
    given = {"cwd": Path("/work"), "checks": ("cd web && npm test",)}
    assert [each for each in (None, "safe", "standard", "full") if is_granted(tool, preset=each, **given)] == presets


@pytest.mark.parametrize(
    ("code", "fields", "kind"),
    [
        ("fail(-32000, 'Who are you?')", {}, "auth"),
        ("fail(-32603, 'You have hit your usage limit')", {}, "usage_limit"),
        ("fail(429, 'No')", {}, "rate_limit"),
        ("end('max_tokens')", {}, "transient"),
        ("end('cancelled')", {}, "transient"),
        ("sys.exit(0)", {}, "transient"),
        ("end('what')", {}, "config"),
        ("end()", {"version": 99}, "config"),
        ("end()", {"agent": {"model": "big"}}, "config"),
    ],
)
def test_a_turn_that_does_not_end_well_is_no_reply(turn, code, fields, kind):
    reply = turn(f"say('VERDICT: pass'); {code}", **fields)
    assert (reply.text, reply.fault.kind) == ("", kind)


def test_a_stopped_call_keeps_its_cost(turn):
    code = "update('usage_update', used=90, size=900, cost={'amount': 0.25, 'currency': 'USD'})"
    reply = turn(code, stop=lambda watch: bool(watch.spends))
    assert (reply.fault.kind, reply.usage.cost_usd, reply.usage.tokens) == ("stopped", 0.25, 90)


def test_an_agent_that_reads_nothing_more_is_timed_out(caller):
    answers = [{"id": 1, "result": {"protocolVersion": 1}}, {"id": 2, "result": {"sessionId": "s"}}]
    command = "".join(f"echo '{json.dumps(answer)}'; " for answer in answers) + "/bin/sleep 60"
    assert caller.call("acp", {"command": command}, prompt="x" * 300_000, timeout=0.5).fault.kind == "timeout"


@pytest.mark.parametrize(
    ("command", "cure"),
    [(None, "Give it a `command`"), ("x {prompt}", "Remove {prompt}"), ("A=1 absent --acp", "`command`")],
)
def test_a_command_that_cannot_work_is_named_by_a_call_and_by_doctor(caller, command, cure):
    fault = caller.call("acp", {"command": command}).fault
    assert (fault.kind, cure in fault.message) == ("config", True)
    assert cure in get_adapter("acp").login_fault(caller.agent("acp", command=command))


def test_without_the_extra_the_adapter_loads_and_names_it():
    code = "import sys; sys.modules['acp'] = None; from nightrail.agents.acp import ADAPTER, Agent; print(ADAPTER.login_fault(Agent(adapter='acp')))"
    assert ".[acp]" in subprocess.check_output([sys.executable, "-c", code], text=True)
