"""Input past each limit, given to the real command under a cap on memory and processor time."""

import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from remote.served import Served
from sample import NIGHTRAIL

from nightrail.agents import reply_text
from nightrail.backlog.importers import limits as imports
from nightrail.config import limits as config
from nightrail.config.lint import lint
from nightrail.config.plan_lint import require_sound_plan
from nightrail.config.plan_reader import read_plan
from nightrail.core import items
from nightrail.core.errors import ConfigError
from nightrail.core.loop import Agent, Check, Loop, Node
from nightrail.remote import mcp_input, mcp_server, routing, server

STATED = {
    "Bytes in a config": config.MAX_FILE_BYTES,
    "Keys and values": config.MAX_VALUES,
    "Characters of text": config.CHARACTERS_PER_VALUE,
    "Levels": config.MAX_NESTING,
    "Nodes": config.MAX_NODES,
    "Members": config.MAX_PANEL,
    "Characters in a glob": config.MAX_GLOB_CHARS,
    "The size of a number": config.MAX_NUMBER,
    "`repeat`": config.MAX_REPEATS,
    "Errors": config.MAX_ERRORS,
    "Bytes in an imported": imports.MOST_BYTES,
    "Lines": imports.MOST_LINES,
    "Entries": imports.MOST_ENTRIES,
    "Commas": imports.MOST_JSON_MARKS,
    "Characters in the project": imports.MOST_NAME_CHARS,
    "Characters in an item": items.MOST_TEXT_CHARS,
    "Characters in all": imports.MOST_CHARS_IN_ALL,
    "Bytes in an [HTTP]": routing.MOST_BODY_BYTES,
    "Seconds": routing.BODY_SECONDS,
    "Bytes of unfinished": server.MOST_HEADER_BYTES,
    "Open connections": server.MOST_CONNECTIONS,
    "Bytes in an [MCP]": mcp_input.MOST_MESSAGE_BYTES,
    "Characters in the `goal`": mcp_server.MOST_ARGUMENT_CHARS,
    "Bytes kept": reply_text.LIMIT,
}
AGENTS = {"worker": Agent(adapter="mock")}
SOUND = "agents: {worker: {adapter: mock}}\nchecks: [x]\n"


def test_the_page_states_each_limit_as_the_code_has_it():
    rows = re.findall(r"(?m)^\| (.+?) \| ([\d,]+) \|", (Path(__file__).parents[2] / "docs/limits.md").read_text())
    found = [(what[: len(start)], int(most.replace(",", ""))) for (what, most), start in zip(rows, STATED, strict=True)]
    assert found == list(STATED.items())


def capped(p, *args, stdin="/dev/zero"):
    argv = ["sh", "-c", 'ulimit -v 400000 2>&-; ulimit -t 5; exec "$@"', "-", *NIGHTRAIL, *args]
    with open(stdin) as source:
        done = subprocess.run(argv, cwd=p.root, env=p.env, stdin=source, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert "Traceback" not in said and len(said) < 5000
    return done.returncode, said


def bomb(form):
    return "x-0: &a0 {a: 1}\n" + "".join(f"x-{n + 1}: &a{n + 1} {form % (f'*a{n},' * 9)}\n" for n in range(12))


def protecting(*globs):
    return f"{SOUND}protect: {json.dumps(globs)}"


CONFIGS = {
    "aliases": (bomb("[%s]"), "50,000 values"),
    "merges": (bomb("{<<: [%s]}"), "50,000 values"),
    "nesting": ("- " * 400_000, "20 levels"),
    "checks": ("checks:\n" + "- x\n" * 45_000, "500 nodes"),
    "panels": ("graph:\n" + "".join(f"  n{n}: {{role: critic, panel: 50}}\n" for n in range(11)), "500 nodes"),
    "long glob": (protecting("a" + "/*" * 200_000), "1,000 characters"),
}
IMPORTS = {
    "objects": (lambda: "[" + "{}," * 5_000_000 + "{}]", "4,000,000 commas"),
    "name": (lambda: json.dumps({"project": "p" * 1001, "userStories": []}), "1,000 characters"),
    "memory": (lambda: "- [ ] \U0001f600" + "a" * 31_000_000, "not enough memory|1,000,000 characters"),
}


@pytest.mark.parametrize(("text", "cause"), CONFIGS.values(), ids=CONFIGS)
def test_a_config_past_a_limit_is_refused(bare, text, cause):
    bare.write({"nightrail.yaml": text})
    code, said = capped(bare, "lint")
    assert code == 1 and cause in said


@pytest.mark.parametrize(("text", "cause"), IMPORTS.values(), ids=IMPORTS)
def test_an_import_past_a_limit_is_refused(bare, text, cause):
    bare.write({"backlog": text()})
    code, said = capped(bare, "import", "backlog")
    assert code == 1 and re.search(cause, said)


@pytest.mark.parametrize("args", ["lint /dev/zero", "import /dev/zero", "import -"])
def test_endless_input_is_refused(bare, args):
    code, said = capped(bare, *args.split())
    assert code == 1 and ",000,000 bytes" in said


def test_many_rails_and_a_long_parent_are_not_multiplied(bare):
    bare.write({"nightrail.yaml": protecting(*(f"no/{n}" for n in range(20_000)))})
    bare.write({"todo.md": f"- {'a' * 500_000}\n" + "  - [ ] b\n" * 3000})
    assert capped(bare, "lint")[1].count("matches no file") == config.MAX_ERRORS
    assert capped(bare, "import", "todo.md") == (0, "Added 3,000 items.\n")


def test_globs_that_invite_backtracking_are_matched_at_once(bare):
    bare.write({"nightrail.yaml": protecting("*a" * 30 + "b", "**/a/" * 30 + "b"), "a" * 90: "", "a/" * 90 + "c": ""})
    code, said = capped(bare, "lint")
    assert (code, said.count("matches no file")) == (0, 2)


def test_a_loop_built_in_python_has_the_same_limits():
    shared = ["x"]
    for _ in range(15):
        shared = [shared] * 9
    loops = {
        "50,000 values": Loop(agents=AGENTS, protect=shared),
        "500 nodes": Loop(agents=AGENTS, checks=[Check(run="x")] * 500),
        "1 to 50 members": Loop(agents=AGENTS, graph={"a": Node(role="executor", agent="worker", panel=51)}),
    }
    for cause, loop in loops.items():
        assert cause in lint(loop)[0].message
    assert not [each for each in lint(Loop(agents=AGENTS, checks=[Check(run="x")] * 499)) if each.level == "error"]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("".join(f"  n{n}: {{role: executor, agent: worker, panel: 50}}\n" for n in range(10)), "500 nodes"),
        (f"  a: {{role: tester, run: x, when: '{'*a' * 501}'}}", "1,000 characters"),
        ("".join(f"  {line}\n" for line in bomb("[%s]").splitlines()), "50,000 values"),
    ],
    ids=["nodes", "glob", "aliases"],
)
def test_a_plan_has_the_same_limits(nodes, cause):
    loop = Loop(agents=AGENTS, graph={"plan": Node(role="planner", agent="worker", generates="graph")})
    with pytest.raises(ConfigError, match=cause):
        require_sound_plan(read_plan(f"graph:\n{nodes}")[0], loop, ["mock"])


def test_a_request_that_never_ends_is_refused(bare):
    served = Served(bare)
    address = urlsplit(served.url)
    start = b"POST /v1/devices HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    chunks = b"Transfer-Encoding: chunked\r\n\r\n" + (b"400\r\n" + b" " * 1024 + b"\r\n") * 65
    for rest, status in (chunks, b"413"), (b"X: " + b"a" * 66_000, b"400"):
        with socket.create_connection((address.hostname, address.port), timeout=20) as connection:
            connection.sendall(start + rest)
            assert connection.recv(100).split()[1] == status
    assert served.get("/v1/projects") == []


def test_an_mcp_message_past_the_limit_is_refused_and_the_next_is_served(bare):
    long = {"method": "ping", "params": {"id": 9, "text": "x" * mcp_input.MOST_MESSAGE_BYTES}}
    messages = [{"id": 1, **long}, {**long, "id": "two"}, long, {"id": 3, "method": "ping"}]
    pipe = subprocess.PIPE
    with subprocess.Popen([*NIGHTRAIL, "mcp"], cwd=bare.root, env=bare.env, stdin=pipe, stdout=pipe) as process:
        replies = []
        for message in messages:
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()
            replies.append(json.loads(process.stdout.readline()))
    assert [(reply["id"], "8,000,000 bytes" in str(reply)) for reply in replies] == [
        *((name, True) for name in (1, "two", None)),
        (3, False),
    ]
