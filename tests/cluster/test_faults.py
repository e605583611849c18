"""Whatever dies, each item lands once, each call is counted, and no agent is left running."""

import signal
import time

import psutil
import pytest
from backlog.nights import BRANCH, OWN_FILE, add, item, landed, outcomes, work
from cluster.fleet import IMPATIENT, free_port, patched
from sample import FAIL, PASS, spends, until, wait_for


def agents(p):
    return [
        each
        for each in psutil.process_iter(["environ"])
        if {"OUT": str(p.out)}.items() <= (each.info["environ"] or {}).items()
        and "NIGHTRAIL_NODE" in each.info["environ"]
    ]


def held_at_the_review(p, fleet, then=PASS, code=""):
    """One item, whose first review waits for $OUT/go. The writer's work has been reported by then."""
    review = f"{spends(0.25)} [ $n = 1 ] && {{ touch $OUT/in; {until('$OUT/go')} }}; {then}"
    worker = p.agent("worker", spends(1) + "echo $WORKER > a", env={"API_KEY": "no-worker-has-1"})
    p.setup({"worker": worker, "prover": review}, checks=[{"run": "true"}])
    fleet.program = patched(f"{IMPATIENT}\n{code}")
    first = fleet.worker("first")
    add(p, "a")
    night = fleet.start_night()
    wait_for(lambda: (p.out / "in").exists() and p.json("status")["costUsd"] >= 1)
    return first, night


@pytest.mark.parametrize("p", [True, False], ids=["sandbox", "bare"], indirect=True)
def test_a_killed_workers_round_goes_on_elsewhere(p, fleet):
    first, night = held_at_the_review(p, fleet)
    fleet.worker("second")
    first.kill()
    assert night.wait(30) == 0
    assert (landed(p), p.calls("worker", "prover"), agents(p)) == (["a"], (1, 2), [])
    assert (p.git("show", f"{BRANCH}:a"), p.json("status")["rounds"][0]["worker"]) == ("first\n", "second")
    fleet.worker("first")  # it tells what its cut-off call had spent
    fleet.work()
    assert p.json("spend")["costUsd"] == 1.5


def test_a_thawed_workers_result_is_refused_and_its_spend_counted(p, fleet):
    first, night = held_at_the_review(
        p, fleet, then=f"[ $n = 1 ] && {spends(2)} [ $n = 2 ] && {{ {until('$OUT/end')} }}; {PASS}"
    )
    first.send_signal(signal.SIGSTOP)
    (p.out / "go").touch()
    fleet.worker("second")
    wait_for(lambda: p.calls("prover") == 2)
    first.send_signal(signal.SIGCONT)
    wait_for(lambda: p.json("status")["costUsd"] >= 3)
    assert landed(p) == []
    (p.out / "end").touch()
    assert night.wait(30) == 0
    result = p.json("status")
    assert (landed(p), [each["worker"] for each in result["rounds"]], agents(p)) == (["a"], ["second"], [])
    assert (result["costUsd"], p.json("spend")["costUsd"], p.calls("worker", "prover")) == (3.25, 3.25, (1, 2))


def test_a_worker_that_is_shut_down_hands_on_its_half_done_work(p, fleet):
    p.simple(f"echo $WORKER >> a; [ $n = 1 ] && {{ touch $OUT/in; {until('$OUT/never')} }}; true")
    first = fleet.worker("first")
    add(p, "a")
    night = fleet.start_night()
    wait_for((p.out / "in").exists)
    fleet.worker("second")
    first.send_signal(signal.SIGINT)
    assert (first.wait(15), night.wait(15)) == (130, 0)
    assert (p.git("show", f"{BRANCH}:a"), item(p, "a")["attempts"]) == ("first\nsecond\n", 0)


@pytest.mark.parametrize("ends", ["before the restart", "after it"])
def test_a_restarted_coordinator_picks_up_the_round(p, fleet, ends):
    _, night = held_at_the_review(p, fleet)
    night.kill()
    night.wait()
    assert item(p, "a")["state"] == "ready"
    if ends == "before the restart":
        (p.out / "go").touch()
        wait_for(lambda: "a: verified" in fleet.said("first"))
    night = fleet.start_night()
    wait_for(lambda: "round 2" in fleet.said("night"))
    (p.out / "go").touch()
    assert night.wait(30) == 0
    assert (landed(p), p.calls("worker", "prover"), p.json("spend")["costUsd"]) == (["a"], (1, 1), 1.25)
    assert (p.json("status")["rounds"][0]["worker"], agents(p)) == ("first", [])


def test_a_round_in_flight_can_be_finished_here(p, fleet):
    _, night = held_at_the_review(p, fleet)
    night.kill()
    night.wait()
    assert outcomes(work(p)) == [("a", "committed")]
    (p.out / "go").touch()
    wait_for(lambda: "a: verified" in fleet.said("first"))
    assert fleet.work()["rounds"] == []
    assert (landed(p), p.calls("worker", "prover"), p.json("spend")["costUsd"]) == (["a"], (1, 2), 1.5)


@pytest.mark.parametrize("durable", [True, False], ids=["with its database", "having lost it"])
def test_the_server_restarts(p, serverless, durable):
    fleet = serverless
    fleet.start_server(durable)
    _, night = held_at_the_review(p, fleet)
    fleet.server.kill()
    fleet.server.wait()
    (p.out / "go").touch()
    fleet.start_server(durable)
    assert night.wait(90) == 0
    assert (landed(p), p.calls("worker"), agents(p)) == (["a"], 1, [])
    assert p.json("spend")["costUsd"] == 1 + 0.25 * p.calls("prover")


def test_a_night_says_so_when_its_workers_are_gone_and_can_be_stopped(p, fleet):
    first, night = held_at_the_review(p, fleet)
    first.kill()
    wait_for(lambda: "no worker answers" in fleet.said("night"))
    night.terminate()
    assert (night.wait(20), item(p, "a")["attempts"]) == (143, 0)
    assert (outcomes(work(p)), p.calls("worker")) == ([("a", "committed")], 1)


def test_a_night_stops_by_itself_when_its_workers_stay_away(p, fleet):
    soon = "import nightrail.cluster.fleet as fleet; fleet.OUTAGE_SECONDS = fleet.ROLL_CALL_GAP_SECONDS = 1"
    first, night = held_at_the_review(p, fleet, code=soon)
    first.kill()
    assert night.wait(40) != 0
    assert ("the night stops: no worker answers" in fleet.said("night"), item(p, "a")["attempts"]) == (True, 0)
    assert (outcomes(work(p)), p.calls("worker")) == ([("a", "committed")], 1)


def test_no_server(p):
    p.simple(OWN_FILE)
    add(p, "a")
    for command in ("work", "worker"):
        done = p.cli(command, "--temporal", f"127.0.0.1:{free_port()}")
        assert (done.returncode, "cannot use the Temporal server at 127.0.0.1" in done.stderr) == (1, True)
        assert "refused" in done.stderr
        assert "takes HOST:PORT" in p.cli(command, "--temporal", "http://somewhere/").stderr


def test_no_worker_or_one_of_another_version(p, fleet):
    p.simple(OWN_FILE)
    add(p, "a")
    done = p.cli("work", "--temporal", fleet.address)
    assert (done.returncode, f"nightrail worker --temporal {fleet.address}" in done.stderr) == (1, True)
    fleet.worker("old", program=patched("import nightrail; nightrail.__version__ = '0.0.1'"))
    done = p.cli("work", "--temporal", fleet.address)
    assert (done.returncode, "the worker old runs nightrail 0.0.1" in done.stderr) == (1, True)
    fleet.worker("new")
    night = fleet.work()
    assert [each["worker"] for each in night["rounds"]] == ["new"]
    assert [each["code"] for each in p.events("alert", night["journal"])] == ["worker-version"]


def test_a_review_added_while_the_coordinator_was_down_is_made(p, fleet):
    _, night = held_at_the_review(p, fleet)
    night.kill()
    night.wait()
    p.amend(lambda config: config.update(backlog={"max_attempts": 1}, rails={"max_iterations": 1}))
    p.amend(lambda config: config["agents"].update(prover=p.agent("strict", FAIL)))
    night = fleet.start_night()
    wait_for(lambda: "on first" in fleet.said("night"))
    (p.out / "go").touch()
    assert (night.wait(30), landed(p), p.calls("worker", "strict")) == (2, [], (1, 1))


def test_no_call_begins_while_the_coordinator_is_down(p, fleet):
    _, night = held_at_the_review(
        p, fleet, then=FAIL, code="import nightrail.cluster.attempt as a; a.PATIENCE_SECONDS = 1"
    )
    night.kill()
    time.sleep(2)
    (p.out / "go").touch()
    wait_for(lambda: "left for later" in fleet.said("first"))
    assert (p.calls("worker", "prover"), agents(p)) == ((1, 1), [])
    p.agent("prover", PASS)
    assert (outcomes(fleet.work()), p.calls("worker", "prover")) == ([("a", "committed")], (2, 2))
