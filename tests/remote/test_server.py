import http.client
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from backlog.nights import BLOCKED, OWN_FILE, RAILED, SCHEMA, add, item, message, outcomes, work
from remote.served import Served, messages
from sample import PASS, check, review, spends, until, wait_for, writer

LATER = "2999-01-01T00:00:00Z"


@pytest.fixture
def blocked(bare):
    bare.simple(f'grep -q "Granted\\|denied" "$prompt" && echo x >> {SCHEMA} || {BLOCKED}', **RAILED)
    add(bare, "a")
    work(bare)
    return Served(bare)


def ruling(served, **changes):
    return {"project": served.project, "item": "a", "path": SCHEMA, "expiresAt": LATER, **changes}


def test_a_request_is_in_the_inbox_and_its_grant_is_signed_by_the_device(bare, blocked):
    assert [(each["kind"], each["item"], each["path"]) for each in blocked.get("/v1/inbox")] == [
        ("exemption", "a", SCHEMA)
    ]
    assert blocked.call("POST", "/v1/exemptions", ruling(blocked))[0] == 201
    assert blocked.get("/v1/inbox") == []
    work(bare)
    assert f"Exempt: {SCHEMA} (granted by human:phone)" in message(bare)
    for name in ("items", "exemptions"):
        assert blocked.get(f"/v1/{name}?project={blocked.project}") == bare.json(name)


def test_a_bad_grant_is_refused_with_its_cause_and_opens_nothing(bare, blocked):
    cases = [
        ({"actor": "keeper"}, 403, "only a person"),
        ({"actor": "human:other"}, 403, "human:phone"),
        ({"expiresAt": "2020-01-01T00:00:00Z"}, 400, "future"),
        ({"expiresAt": "2999-01-01"}, 400, "zone"),
        ({"item": "b"}, 404, '"b"'),
        ({"project": "nope"}, 404, "project"),
        ({"path": "nightrail.yaml"}, 409, "config"),
        ({"path": 3}, 400, "$.path"),
        ({"decison": "denied"}, 400, "decison"),
    ]
    for change, status, cause in cases:
        got, body = blocked.call("POST", "/v1/exemptions", ruling(blocked, **change))
        assert (got, cause in body["error"]) == (status, True), body
    bare.amend(lambda config: config["rails"].update(exemptions="never"))
    assert blocked.get(f"/v1/projects/{blocked.project}")["settings"]["rails"]["exemptions"] == "never"
    assert blocked.call("POST", "/v1/exemptions", ruling(blocked))[0] == 409
    assert [each["decision"] for each in bare.json("exemptions")] == ["requested", "refused", "refused"]


def test_every_route_but_pairing_needs_a_token(blocked):
    for path, methods in blocked.get("/v1/openapi.json")["paths"].items():
        for method in {name.upper() for name in methods} - ({"POST"} if path == "/v1/devices" else set()):
            for token in (None, "Bearer wrong"):
                assert blocked.call(method, path.replace("{", "").replace("}", ""), {}, Authorization=token)[0] == 401
    with blocked.open("GET", "/", Authorization=None) as page:
        assert (page.status, "default-src 'none'" in page.headers["Content-Security-Policy"]) == (200, True)


def test_another_host_or_origin_is_refused_unless_it_is_the_public_one(bare):
    served = Served(bare, "--url", "https://desk.example.invalid")
    for headers, status in [
        ({"Host": "evil.example.invalid"}, 403),
        ({"Host": "127.0.0.1.evil.example.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": served.url}, 200),
        ({"Host": "desk.example.invalid", "Origin": "https://desk.example.invalid"}, 200),
    ]:
        assert served.call("GET", "/v1/projects", **headers)[0] == status, headers
    assert bare.json("pair", "--name", "x")["url"].startswith("https://desk.example.invalid/#/pair/")


def test_malformed_and_oversized_requests_name_their_cause(blocked):
    for body, headers, status, cause in [
        (b"{", {}, 400, "malformed"),
        (b'{"push": "\xff"}', {}, 400, "malformed"),
        (b"[" * 60_000, {}, 400, "malformed"),
        (b" " * 70_000, {}, 413, "limit"),
        (b"{}", {"Content_Type": "text/plain"}, 415, "JSON"),
        ({"notify": {"quietHours": "late"}}, {}, 400, "uiet"),
        ({"notify": {"timezone": "Nowhere/Land"}}, {}, 400, "Nowhere"),
    ]:
        got, problem = blocked.call("PATCH", "/v1/devices/me", body, **headers)
        assert (got, cause in problem["error"]) == (status, True), problem
    for path in (
        "/v1/nothing",
        blocked.run(".."),
        blocked.run("%2e%2e%2f%2e%2e"),
        blocked.run("a%00"),
        "/page/../server.py",
    ):
        assert blocked.call("GET", path)[0] == 404


def test_tokens_and_codes_are_stored_hashed_and_guessing_is_stopped(bare, blocked):
    code = bare.json("pair", "--name", "second")["code"]
    stored = b"".join(path.read_bytes() for path in bare.home.glob(".nightrail/nightrail.db*"))
    assert blocked.token.encode() not in stored and code.encode() not in stored
    statuses = [blocked.call("POST", "/v1/devices", {"code": guess})[0] for guess in ["WRONG"] * 10 + [code]]
    assert statuses == [403] * 10 + [429]


def test_the_cookie_signs_in_and_a_revoked_device_loses_even_its_open_stream(bare, blocked):
    code = bare.json("pair", "--name", "second")["code"]
    with blocked.open("POST", "/v1/devices", {"code": f"{code[:4]}-{code[4:]}".lower()}) as response:
        cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    as_page = {"Authorization": None, "Cookie": cookie.partition(";")[0]}
    with blocked.open("GET", "/v1/events", **as_page) as stream:
        notices = messages(stream)
        next(notices)
        assert [each["deviceId"] for each in bare.json("devices", "--revoke", "second")] == ["phone"]
        assert list(notices) == []
    assert blocked.call("GET", "/v1/projects", **as_page)[0] == 401


def test_no_node_can_pair_and_ui_signs_in_to_the_running_server(bare, blocked):
    link = bare.json("ui", "--no-open")["url"]
    assert link.startswith(f"{blocked.url}/#/pair/")
    assert blocked.call("POST", "/v1/devices", {"code": link.rpartition("/")[2]})[1]["deviceId"] == "desk"
    bare.env["NIGHTRAIL_NODE"] = "fix"
    assert [bare.cli(*args).returncode for args in (["pair", "--name", "x"], ["ui", "--no-open"])] == [1, 1]


def test_a_question_and_an_approval_are_answered_and_the_approval_is_for_the_tree_shown(bare):
    worker = f"""grep -q Euros "$prompt" && {OWN_FILE} || echo '{{"outcome": "question", "question": "Which?"}}'"""
    bare.setup({"worker": worker}, {"fix": writer(), "ok": {"role": "gate", "after": "fix"}})
    add(bare, "a")
    work(bare)
    served = Served(bare)
    about = {"project": served.project, "item": "a"}
    assert served.get("/v1/questions")[0]["text"] == "Which?"
    assert served.call("POST", "/v1/questions", about | {"answer": "Euros."}) == (200, {"item": "a", "state": "ready"})
    work(bare)
    (approval,) = served.get("/v1/approvals")
    (patch,) = served.get(served.run(approval["runId"]) + "/diff")
    assert ("+done" in patch["patch"], patch["tree"]) == (True, approval["tree"])
    answer = about | {"approved": True, "node": approval["node"], "tree": patch["tree"]}
    for stale in ({"tree": "0" * 40}, {"node": "earlier"}, {"title": "Another task"}):
        assert served.call("POST", "/v1/approvals", answer | stale)[0] == 409
    assert served.call("POST", "/v1/approvals", answer)[0] == 200
    assert outcomes(work(bare)) == [("a", "committed")]


def test_a_run_shows_its_graph_prompts_costs_and_no_secret(bare):
    worker = bare.agent("worker", spends(0.5) + "echo $n | tee code", env={"TOKEN": "hunter2"})
    bare.setup(
        {"worker": worker, "critic": PASS},
        {"fix": writer(), "test": check("grep 2 code"), "review": review(after="test")},
    )
    result, served = bare.run(), Served(bare)
    detail = served.get(served.run(result["runId"]))
    assert detail["result"] == bare.json("status")
    assert [each["status"] for each in detail["attempts"]] == ["done", "fail", "skipped", "done", "pass", "pass"]
    texts = served.get(f"{served.run(result['runId'])}/attempts/{detail['attempts'][3]['seq']}")
    assert (texts["prompt"], texts["reply"], detail["attempts"][3]["usage"]) == (
        bare.prompt("worker", 2),
        "2",
        {"costUsd": 0.5, "estimatedCostUsd": 0.0},
    )
    assert [(each["agent"], each["costUsd"]) for each in served.get("/v1/spend")] == [("critic", 0), ("worker", 1)]
    assert "hunter2" not in json.dumps([detail, served.get(f"/v1/projects/{served.project}")])


def test_events_are_live_resume_after_a_restart_and_a_night_can_be_stopped(bare):
    bare.simple("touch $OUT/in; " + until("$OUT/never"))
    add(bare, "a")
    night = bare.start("work")
    wait_for((bare.out / "in").exists)
    served = Served(bare)
    (summary,) = served.get("/v1/runs")
    path = served.run(summary["runId"])
    with served.open("GET", f"{path}/events") as stream:
        first = list(islice(messages(stream), 2))
    served.process.kill()
    served.process.wait()
    served.start("--port", str(urlsplit(served.url).port))
    with served.open("GET", f"{path}/events", Last_Event_ID=first[-1]["id"]) as stream:
        assert (summary["status"], served.call("POST", f"{path}/stop")[0]) == ("running", 202)
        rest = []
        for each in messages(stream):
            rest.append(each)
            if json.loads(each["data"])["type"] == "run.ended":
                break
    assert (night.wait(), item(bare, "a")["state"]) == (2, "ready")
    assert [each["data"] for each in first + rest] == bare.journal.read_text().splitlines()
    assert served.call("POST", f"{path}/stop")[0] == 409


def test_a_killed_runner_is_noticed(bare):
    bare.simple("touch $OUT/in; sleep 30")
    runner = bare.start("run")
    wait_for((bare.out / "in").exists)
    served = Served(bare)
    with served.open("GET", "/v1/events") as stream:
        notices = messages(stream)
        next(notices)
        assert served.get("/v1/runs")[0]["status"] == "running"
        runner.kill()
        next(notices)
    assert served.get("/v1/runs")[0]["status"] == "interrupted"


def test_schemathesis_finds_no_fault(bare, blocked):
    """With real ids among its values, so that it gets past the 404s."""
    known = {"project": blocked.project, "run": blocked.get("/v1/runs?rounds=true")[-1]["runId"], "follow": "false"}
    (bare.out / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'{name} = "{value}"\n' for name, value in known.items())
    )
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    # Left out: the stream that never ends, signing out, and the push that it could aim at any address.
    skipped = "watch_everything|watch_run|sign_out|revoke|test_push"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{blocked.url}/v1/openapi.json",
        "--url",
        blocked.url,
        "--checks",
        checks,
    ]
    command += [
        "-H",
        f"Authorization: Bearer {blocked.token}",
        "--exclude-operation-id-regex",
        skipped,
        "--seed",
        "1",
        "-n",
        "12",
        "--phases",
        "coverage,fuzzing",
    ]
    done = subprocess.run(command, cwd=bare.out, env=bare.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr


def test_a_device_that_is_revoked_as_it_sends_grants_nothing(bare, blocked):
    body = json.dumps(ruling(blocked)).encode()
    connection = http.client.HTTPConnection(urlsplit(blocked.url).netloc, timeout=30)
    headers = {"Authorization": f"Bearer {blocked.token}", "Content-Type": "application/json"}
    connection.request("POST", "/v1/exemptions", headers=headers | {"Content-Length": len(body)})
    bare.json("devices", "--revoke", "phone")
    connection.send(body)
    assert connection.getresponse().status == 401
    assert [each["decision"] for each in bare.json("exemptions")] == ["requested"]


def test_an_abort_offers_no_grant_to_another_task_with_its_id(bare):
    bare.simple(f"echo x >> {SCHEMA}", **RAILED)
    add(bare, "a")
    work(bare, "--rounds", "1")
    served = Served(bare)
    assert [each["grantable"] for each in served.get("/v1/overview")["notices"]] == [[SCHEMA]]
    bare.json("drop", "a")
    bare.json("add", "Mend a typo", "--id", "a")
    assert [each["grantable"] for each in served.get("/v1/overview")["notices"]] == [[]]
    assert served.call("POST", "/v1/exemptions", ruling(served, title="Task a"))[0] == 409
    assert served.call("GET", served.run("%E4%B8%80" * 99))[0] == 404


def test_signing_in_at_the_desk_again_keeps_its_settings(bare):
    served = Served(bare)
    served.token = served.pair("desk")
    assert served.call("PATCH", "/v1/devices/me", {"notify": {"onAlert": False}})[0] == 200
    served.token = served.pair("desk")
    assert served.get("/v1/devices/me")["notify"]["onAlert"] is False
