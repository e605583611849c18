"""Remote rounds end as local ones do, and the coordinator takes no worker's word."""

import json
import os
import subprocess
import sys
import time

import pytest
from backlog.nights import BLOCKED, BRANCH, OWN_FILE, RAILED, SCHEMA, add, item, landed, message, outcomes, work
from cluster.fleet import patched
from sample import PASS, check, spends, until, wait_for, writer


@pytest.mark.parametrize("p", [True, False], ids=["sandbox", "bare"], indirect=True)
def test_items_land_through_workers_and_show_their_names(p, fleet):
    p.setup(
        {"worker": spends(0.25) + 'echo "$WORKER $(git log --oneline | wc -l)" > $NIGHTRAIL_ITEM', "prover": PASS},
        checks=[{"name": "unit", "run": "true"}],
    )
    p.commit()
    fleet.worker("empty")
    fleet.worker("cloned", clone={})
    add(p, "a", "b", "c", "d")
    night = fleet.work()
    assert (night["status"], night["costUsd"], sorted(landed(p))) == ("verified", 1, ["a", "b", "c", "d"])
    assert {each["worker"] for each in night["rounds"]} == {"empty", "cloned"}
    for each in night["rounds"]:
        worker, commits = p.git("show", f"{BRANCH}:{each['item']}").split()
        assert (worker, int(commits) > 1 or worker == "empty") == (each["worker"], True)
        assert f"{each['item']} on {worker}: " in p.cli("report").stdout
    first = night["rounds"][0]
    assert f"on {first['worker']}" in p.cli("status", first["runId"]).stdout
    assert f"+{first['worker']}" in p.cli("diff", first["runId"]).stdout
    assert "looks right" in p.cli("logs", first["runId"]).stdout
    assert "Proof:  proven" in message(p)
    assert (p.json("spend")["costUsd"], p.git("status", "--short")) == (1, "")


def test_a_local_night_does_not_import_temporal(p):
    p.simple(OWN_FILE)
    add(p, "a")
    code = "import nightrail, sys; assert nightrail.work().verified; assert 'temporalio' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], cwd=p.root, env=p.env).returncode == 0


def test_a_grant_opens_a_path_on_a_worker_once(p, fleet):
    p.simple(f"if [ $n = 1 ]; then {BLOCKED}; else echo column >> {SCHEMA}; fi", **RAILED)
    fleet.worker("one")
    add(p, "a")
    assert outcomes(fleet.work()) == [("a", "blocked")]
    p.json("grant", "a", SCHEMA)
    add(p, "b")
    night = fleet.work("--rounds", "2")
    assert [(each["outcome"], each.get("abortCode")) for each in night["rounds"]] == [
        ("committed", None),
        ("discarded", 92),
    ]
    assert f"Exempt: {SCHEMA}" in message(p)
    assert p.json("exemptions")[0]["usedInRound"] == 2
    assert [each["code"] for each in p.events("alert", night["journal"])] == ["gate-abort"]


def test_the_interlocks_are_applied_again_to_what_comes_back(p, fleet):
    p.simple(f"echo column >> {SCHEMA}", **RAILED, backlog={"max_attempts": 1})
    fleet.worker("lax", program=patched("import nightrail.engine.rails as r; r.check_interlocks = lambda *_: None"))
    add(p, "a")
    night = fleet.work()
    assert (night["rounds"][0]["abortCode"], landed(p)) == (92, [])
    assert item(p, "a")["lastFailure"].startswith("gate abort:")
    assert [each["severity"] for each in p.events("alert", night["journal"])] == ["critical"]
    assert (p.json("status", night["rounds"][0]["runId"])["status"], "+column" in p.cli("diff").stdout) == (
        "aborted",
        True,
    )


def test_a_check_that_passes_only_on_the_worker_lands_nothing(p, fleet):
    p.simple(OWN_FILE, run='[ ! -e a ] || [ -n "$WORKER" ]', backlog={"max_attempts": 1})
    fleet.worker("odd")
    add(p, "a")
    assert (outcomes(fleet.work()), landed(p)) == ([("a", "discarded")], [])
    assert item(p, "a")["lastFailure"].startswith("gate red: unit")
    assert "passed on its worker" in item(p, "a")["lastFailure"]


def test_parked_work_goes_on_with_another_worker_or_here(p, fleet):
    graph = {"fix": writer(), "unit": check("true"), "ship": {"role": "gate", "after": "unit"}}
    p.setup({"worker": OWN_FILE}, graph, files={".gitignore": ".env\n", ".env": "A=1\n"})
    first = fleet.worker("first")
    add(p, "a", "b")
    assert outcomes(fleet.work()) == [("a", "blocked"), ("b", "blocked")]
    first.terminate()
    assert first.wait(20) == 143
    fleet.worker("second", clone={".env": "A=2\n"})
    p.json("approve", "a")
    assert [(each["outcome"], each["worker"]) for each in fleet.work()["rounds"]] == [("committed", "second")]
    p.json("approve", "b")
    assert (outcomes(work(p)), p.calls("worker")) == ([("b", "committed")], 2)


def test_work_kept_here_goes_on_with_a_worker(p, fleet):
    p.setup(
        {"worker": OWN_FILE, "prover": f"[ $n = 1 ] && {{ touch $OUT/in; sleep 30; }}; {PASS}"},
        checks=[{"run": "true"}],
    )
    add(p, "a")
    p.kill_at("in", "work")
    fleet.worker("one")
    assert (outcomes(fleet.work()), p.calls("worker")) == ([("a", "committed")], 1)


def test_the_nights_budget_holds_across_workers(p, fleet):
    p.simple(spends(0.5) + OWN_FILE, backlog={"max_cost_usd": 2})
    fleet.worker("one", "--jobs", "3")
    add(p, *"abcdefgh")
    night = fleet.work()
    assert (night["cause"], night["costUsd"], p.calls("worker") * 0.5) == ("night_budget", *[night["costUsd"]] * 2)
    assert 2 <= night["costUsd"] <= 3


def test_a_round_that_uses_up_its_share_gets_what_the_others_leave(p, fleet):
    dear = "[ $NIGHTRAIL_ITEM = a ] && " + spends(0.6)
    script = f"{dear} echo $NIGHTRAIL_ITERATION > $NIGHTRAIL_ITEM"
    p.simple(script, run="[ ! -e a ] || grep 2 a", rails={"max_iterations": 2}, backlog={"max_cost_usd": 1.5})
    fleet.worker("one", "--jobs", "3")
    add(p, "a", "b", "c")
    night = fleet.work()
    assert (night["status"], night["costUsd"], len(night["rounds"])) == ("verified", 1.2, 3)


def test_files_larger_than_a_payload_travel_both_ways(p, fleet):
    p.simple("head -c 3000000 /dev/urandom > made; cksum < given > sum", files={"given": os.urandom(3_000_000)})
    fleet.worker("one")
    add(p, "a")
    assert outcomes(fleet.work()) == [("a", "committed")]
    assert p.git("cat-file", "-s", f"{BRANCH}:made") == "3000000\n"
    assert p.git("show", f"{BRANCH}:sum") == p.sh("sh", "-c", "cksum < given")


def test_a_project_below_the_top_with_converted_line_endings(p, fleet):
    p.simple("cat notes.txt > copy.txt", run="! [ -e copy.txt ] || grep -q \"$(printf '\\r')\" copy.txt", commit=False)
    (p.root / "app").mkdir()
    (p.root / "nightrail.yaml").rename(p.root / "app/nightrail.yaml")
    p.write({".gitattributes": "*.txt text eol=crlf\n", "app/notes.txt": "one\r\n"})
    p.commit()
    p.root = p.root / "app"
    fleet.worker("one")
    add(p, "a")
    assert outcomes(fleet.work()) == [("a", "committed")]
    assert p.git("cat-file", "-s", f"{BRANCH}:app/copy.txt") == "4\n"


def test_no_secret_enters_the_history(p, fleet):
    agent = p.agent(
        "worker",
        'cat .env; env; echo "$MODE $SERVICE_TOKEN ${TEMPORAL_GRPC_META_PIN:-none}" | tr a-z A-Z > seen; '
        '[ $NIGHTRAIL_ITEM = copy ] && cp .env copied; [ $NIGHTRAIL_ITEM = quote ] && echo "$SERVICE_TOKEN" > quoted; true',
        env={"MODE": "quick", "SERVICE_TOKEN": "of-the-coordinator-1"},
    )
    files = {".gitignore": ".env\n", ".env": "PLACE=the-coordinators-place\n"}
    p.setup({"worker": agent}, checks=[{"run": "cat .env; [ -e seen ]"}], files=files, backlog={"max_attempts": 1})
    fleet.worker(
        "one",
        clone={".env": "PLACE=the-workers-place\n"},
        SERVICE_TOKEN="of-the-worker-2",
        TEMPORAL_GRPC_META_PIN="pin-of-3-digits",
    )
    add(p, "copy", "quote", "fine")
    assert outcomes(fleet.work()) == [("copy", "discarded"), ("quote", "discarded"), ("fine", "committed")]
    assert p.git("show", f"{BRANCH}:seen") == "QUICK OF-THE-WORKER-2 NONE\n"
    assert "a copy of the ignored file .env" in item(p, "copy")["lastFailure"]
    assert "holds the value of" in item(p, "quote")["lastFailure"]
    history = fleet.history()
    assert b"[withheld]" in history
    for secret in (b"of-the-coordinator-1", b"of-the-worker-2", b"coordinators-place", b"workers-place", b"pin-of"):
        assert secret not in history
    store = next(p.home.glob(".nightrail/workspaces/*/git"))
    objects = p.git(f"--git-dir={store}", "cat-file", "--batch-all-objects", "--batch")
    assert "of-the-worker-2" not in objects and "workers-place" not in objects


def test_a_worker_that_is_not_set_up_spends_nothing(p, fleet):
    p.simple(
        OWN_FILE,
        run="./tools/unit",
        files={".gitignore": "tools/\n", "tools/unit": "#!/bin/sh\n"},
        workspace={"carry": ["tools/"]},
    )
    (p.root / "tools/unit").chmod(0o755)
    fleet.worker("bare")
    add(p, "a", "b")
    night = fleet.work()
    assert night["reason"].startswith('on bare: the check "unit" cannot start')
    assert (p.calls("worker"), [each["attempts"] for each in p.json("items")]) == (0, [0, 0])


def test_a_running_round_shows_and_stops_like_a_local_one(p, fleet):
    p.simple(f"echo begun >> kept; [ $n = 1 ] && {{ touch $OUT/in; {until('$OUT/never')} }}; true")
    fleet.worker("one")
    add(p, "a")
    night = fleet.start_night()
    wait_for(lambda: (p.out / "in").exists() and "a on one: Task a" in p.cli("status").stdout)
    run_id = json.loads(p.cli("status", "--json").stdout)["runId"] + "-r1"
    wait_for(lambda: "running" in p.cli("status", run_id).stdout)
    assert p.cli("stop").returncode == 0
    assert (night.wait(20), item(p, "a")["attempts"]) == (2, 0)
    assert outcomes(fleet.work()) == [("a", "committed")]
    assert p.git("show", f"{BRANCH}:kept") == "begun\nbegun\n"


def test_a_check_that_is_red_only_on_a_worker_spends_nothing(p, fleet):
    p.simple(OWN_FILE, run='[ -z "$WORKER" ]')
    fleet.worker("odd")
    add(p, "a", "b")
    night = fleet.work()
    assert (night["cause"], night["reason"].startswith('on odd: the check "unit" is red here')) == ("worker", True)
    assert (p.calls("worker"), [each["attempts"] for each in p.json("items")]) == (0, [0, 0])


def test_an_items_own_loop_cannot_read_the_projects_hidden_tests(p, fleet):
    script = "(cat exam/t.sh; git show HEAD:exam/t.sh) > seen; echo '#!/bin/sh' > new.sh; chmod +x new.sh"
    own = {"agents": {"worker": p.agent("own", script)}, "checks": ["./new.sh"]}
    files = {"exam/t.sh": "true # the answer\n", "own.yaml": json.dumps(own)}
    p.setup({"worker": OWN_FILE}, checks=[{"run": "sh exam/t.sh", "hidden": "exam"}], files=files)
    fleet.worker("one")
    p.json("add", "Task a", "--id", "a", "--file", "own.yaml")
    add(p, "b")
    assert (outcomes(fleet.work()), p.git("show", f"{BRANCH}:seen")) == ([("a", "committed"), ("b", "committed")], "")


def test_what_the_config_does_not_commit_is_not_sent(p, fleet):
    agent = p.agent("worker", 'echo "$PLACE" > a', env={"PLACE": "behind-the-shed"})
    run = "DB=postgres://me:hunter2-hunter2@db/x true"
    p.setup(
        {"worker": agent},
        checks=[{"run": run}],
        files={".gitignore": "nightrail.yaml\n.env\n", ".env": "API_KEY=key-of-mine-1"},
    )
    first = fleet.worker("one")
    p.json("add", "Find why key-of-mine-1 is refused", "--id", "a")
    assert "a URL with a password" in fleet.work()["rounds"][0]["reason"]
    p.amend(lambda config: config.update(checks=["true"]))
    assert "the value of PLACE" in fleet.work()["rounds"][0]["reason"]
    first.terminate()
    first.wait()
    fleet.worker("two", PLACE="here")
    assert (outcomes(fleet.work()), p.git("show", f"{BRANCH}:a")) == ([("a", "committed")], "here\n")
    history = fleet.history()
    assert [each for each in (b"hunter2", b"behind-the-shed", b"key-of-mine", b"is refused") if each in history] == [
        b"is refused"
    ]


def test_rounds_do_not_wait_on_each_other_for_the_last_of_the_budget(p, fleet):
    agents = {"worker": spends(0.45) + OWN_FILE, "prover": spends(0.01) + PASS}
    p.setup(agents, checks=["true"], backlog={"max_cost_usd": 1})
    fleet.worker("one", "--jobs", "2")
    add(p, "a", "b")
    night = fleet.work()
    assert (night["status"], night["costUsd"]) == ("verified", 0.92)


def test_a_grant_that_runs_out_on_a_worker_blocks_with_no_alert(p, fleet):
    p.simple(f"touch $OUT/in; {until('$OUT/go')} echo column >> {SCHEMA}", **RAILED)
    fleet.worker("one")
    add(p, "a")
    p.json("grant", "a", SCHEMA)
    night = fleet.start_night()
    wait_for((p.out / "in").exists)
    p.json("grant", "a", SCHEMA, "--expires", "1s")
    time.sleep(1)
    (p.out / "go").touch()
    assert (night.wait(30), landed(p), item(p, "a")["state"]) == (2, [], "blocked")
    assert p.events("alert", p.json("status")["journal"]) == []


def test_a_race_is_run_on_a_worker(p, fleet):
    graph = {"fix": {"role": "executor", "panel": ["bad", "good"], "race": True}, "unit": check("! grep bad code")}
    p.setup({"bad": "echo bad > code", "good": "sleep .3; echo good > code"}, graph)
    fleet.worker("one")
    add(p, "a")
    assert (outcomes(fleet.work()), p.git("show", f"{BRANCH}:code")) == ([("a", "committed")], "good\n")
