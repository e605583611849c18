"""`nightrail mcp`, through the SDK's own client."""

import json
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from backlog.nights import BLOCKED, RAILED, SCHEMA, landed
from mcp import Client, StdioServerParameters, stdio_client
from sample import check, until, wait_for, writer

SERVER = [sys.executable, "-P", "-m", "nightrail", "mcp"]  # -P imports as the installed command does


class Connection:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def ask(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def ended(self, run_id):
        wait_for(lambda: self.ask("read_status", runId=run_id)["status"] != "running")
        return self.ask("read_status", runId=run_id)


@contextmanager
def connected(p, folder="."):
    server = StdioServerParameters(command=SERVER[0], args=SERVER[1:], env=p.env, cwd=p.root / folder)
    client = Client(stdio_client(server, sys.__stderr__), read_timeout_seconds=60)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Connection(portal, client)


def at_work(p):
    return [
        each for each in psutil.process_iter(["cwd", "cmdline"]) if (each.info["cwd"] or "").startswith(str(p.root))
    ]


def cleared_afterwards(p):
    yield p
    if at_work(p):
        p.cli("stop")
    wait_for(lambda: not at_work(p))


@pytest.fixture
def project(bare):
    yield from cleared_afterwards(bare)


@pytest.fixture
def p(p):
    yield from cleared_afterwards(p)


def test_it_offers_no_decision_and_no_command(project):
    project.simple("echo x > a")
    with connected(project) as mcp:
        offered = {
            name: (tool.annotations.read_only_hint, set(tool.input_schema["properties"]))
            for name, tool in mcp.tools().items()
        }
        assert offered == {
            "lint": (True, set()),
            "add_item": (False, {"text", "id", "after", "priority"}),
            "list_items": (True, set()),
            "start_run": (False, {"goal", "backlog"}),
            "read_status": (True, {"runId"}),
            "read_report": (True, {"runId"}),
        }
        assert 'no tool "grant"' in mcp.refusal("grant", item="a", path="b")
        for name in ("yes", "file", "check", "agent", "cwd"):
            assert f"unknown field `{name}`" in mcp.refusal("start_run", **{name: "true"})
        assert "unknown field `file`" in mcp.refusal("add_item", text="Task", file="nightrail.yaml")
        assert "no run has been made" in mcp.refusal("read_status")


def test_lint_reads_the_config_as_it_now_is(project):
    project.simple("true", files={"deep/a": ""})
    with connected(project, "deep") as mcp:
        assert mcp.ask("lint") == project.json("lint")
        project.amend(lambda config: config.update(protcet=True))
        linted = mcp.ask("lint")
        assert not linted["ok"] and 'Did you mean \\"protect\\"' in json.dumps(linted["findings"])
        assert f"error: {mcp.refusal('start_run')}\n" == project.cli("run").stderr


def test_items_are_added_and_listed(project):
    project.simple("true")
    with connected(project) as mcp:
        assert mcp.ask("list_items") == {"items": []}
        assert mcp.ask("add_item", text="--file=other.yaml", id="null") == {"id": "null"}
        assert mcp.ask("add_item", text="Née\n" + "x" * 200_000, after=["null"], priority=-1) == {"id": "nee"}
        assert 'already an item "null"' in mcp.refusal("add_item", text="Again", id="null")
        assert "nowhere" in mcp.refusal("add_item", text="Later", after=["nowhere"])
        assert "needs some text" in mcp.refusal("add_item", text=" ")
        assert "`text` holds a NUL" in mcp.refusal("add_item", text="a\0b")
        assert "missing required field `text`" in mcp.refusal("add_item")
        assert "priority" in mcp.refusal("add_item", text="Soon", priority="high")
        items = mcp.ask("list_items")["items"]
    assert items == project.json("items")
    assert {each["title"]: (each["priority"], each["waitsFor"]) for each in items} == {
        "--file=other.yaml": (100, []),
        "Née": (-1, ["null"]),
    }


def test_a_run_starts_at_once_and_outlives_the_client(p):
    p.simple(until('"$OUT/go"') + "echo 42 > answer", "grep -qx 42 answer")
    with connected(p) as mcp:
        run_id = mcp.ask("start_run", goal="Write the answer.")["runId"]
        assert mcp.ask("read_status")["status"] == "running"
        assert run_id in mcp.refusal("read_status", runId="no-such-run")
        assert f"error: {mcp.refusal('start_run')}\n" in p.cli("run").stderr
    assert not any(each.info["cmdline"] == SERVER for each in at_work(p))
    (p.out / "go").touch()
    with connected(p) as mcp:
        status = mcp.ended(run_id)
    assert (status["status"], status["files"]) == ("verified", ["answer"])
    assert status == p.json("status", run_id)
    assert "Write the answer." in p.prompt("worker")


def test_values_are_never_flags_and_an_approval_parks(project):
    graph = {"fix": writer(), "test": check("true"), "ok": {"role": "gate", "after": "test"}}
    project.setup({"worker": "echo x > a"}, graph)
    with connected(project) as mcp:
        assert mcp.ended(mcp.ask("start_run", goal="--yes")["runId"])["status"] == "parked"
        assert "--yes" in project.prompt("worker")
        for tool in ("read_status", "read_report"):
            assert 'there is no run "--help"' in mcp.refusal(tool, runId="--help")


def test_a_bad_goal_starts_nothing(project):
    project.simple("true", goal=None)
    with connected(project) as mcp:
        assert mcp.refusal("start_run").startswith("there is no goal")
        assert "empty" in mcp.refusal("start_run", goal=" ")
        assert "NUL" in mcp.refusal("start_run", goal="a\0b")
        assert "length <= 30000" in mcp.refusal("start_run", goal="x" * 30_001)
        assert "add_item" in mcp.refusal("start_run", goal="Task", backlog=True)
        assert "no run has been made" in mcp.refusal("read_report")


def test_a_night_lands_items_and_leaves_grants_to_the_user(project):
    project.simple(f'if [ "$NIGHTRAIL_ITEM" = column ]; then {BLOCKED}; else echo x > a; fi', **RAILED)
    with connected(project) as mcp:
        mcp.ask("add_item", text="Easy")
        mcp.ask("add_item", text="Column")
        mcp.ended(mcp.ask("start_run", backlog=True)["runId"])
        report = mcp.ask("read_report")
    assert landed(project) == ["easy"]
    assert {each["item"]: each["outcome"] for each in report["rounds"]} == {"easy": "committed", "column": "blocked"}
    assert report["waiting"][0]["commands"][0] == f"nightrail grant column {SCHEMA}"


def test_a_worker_that_inherits_the_server_can_only_read(project):
    project.simple("true")
    project.env["NIGHTRAIL_NODE"] = "fix"
    with connected(project) as mcp:
        assert "inside a node" in mcp.refusal("start_run")
        assert "inside a node" in mcp.refusal("add_item", text="More work")
        assert mcp.ask("list_items") == {"items": []}


def test_the_projects_own_modules_are_not_imported(project):
    project.simple("true", files={"click.py": "raise SystemExit('the project was imported')"})
    with connected(project) as mcp:
        assert mcp.ask("lint")["ok"]


def test_stdout_holds_only_protocol_for_a_client_that_shakes_hands(project):
    project.simple("echo chatter; echo x > a")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipe = subprocess.PIPE
    with subprocess.Popen(SERVER, cwd=project.root, env=project.env, stdin=pipe, stdout=pipe, text=True) as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)

        send("initialize", id=1, params=hello)
        assert str(project.root) in json.loads(server.stdout.readline())["result"]["instructions"]
        send("notifications/initialized")
        send("tools/call", id=2, params={"name": "start_run"})
        run_id = json.loads(server.stdout.readline())["result"]["structuredContent"]["runId"]
        assert project.json("status", run_id, "--watch")["status"] == "verified"
        assert server.communicate(timeout=30)[0] == ""
    assert server.returncode == 0


def test_without_the_sdk_it_says_how_to_install_it(project):
    script = "import sys; sys.modules.update(mcp=None, mcp_types=None); import nightrail.__main__"
    done = subprocess.run(
        [sys.executable, "-c", script, "mcp"], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert 'pip install ".[mcp]"' in done.stderr and "Traceback" not in done.stderr
