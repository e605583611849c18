"""A round never sits in a worker's seat, waiting for money that a round without a seat holds."""

import pytest
from backlog.nights import OWN_FILE, add, item, landed
from cluster.fleet import IMPATIENT, patched
from sample import PASS, spends, until, wait_for

HASTY = f"{IMPATIENT}; import nightrail.cluster.allowance as allowance; allowance.STARVED_SECONDS = 0.5"


def on_two_dollars(p, worker):
    p.setup({"worker": worker, "prover": spends(0.01) + PASS}, checks=["true"], backlog={"max_cost_usd": 2})


def test_rounds_in_the_queue_hold_none_of_the_budget(p, fleet):
    on_two_dollars(p, spends(0.8) + OWN_FILE)
    fleet.worker("one")
    add(p, *"abc")
    night = fleet.work("--jobs", "3")
    assert (len(landed(p)), night["costUsd"], p.calls("worker")) == (2, 2.42, 3)


def test_the_share_of_a_killed_workers_round_does_not_hold_up_the_night(p, fleet):
    on_two_dollars(p, f"touch $OUT/in$WORKER; {until('$OUT/go')}" + spends(1.2) + OWN_FILE)
    fleet.program = patched(HASTY)
    fleet.worker("one")
    two = fleet.worker("two")
    add(p, "a", "b")
    night = fleet.start_night()
    wait_for(lambda: (p.out / "inone").exists() and (p.out / "intwo").exists())
    two.kill()
    (p.out / "go").touch()
    assert (night.wait(60), p.calls("worker"), [item(p, name)["attempts"] for name in "ab"]) == (2, 3, [0, 0])


@pytest.mark.parametrize(("command", "expected"), [("drop a", "b"), ("add Urgent --id u --priority -1", "uab")])
def test_a_round_in_flight_makes_way_when_the_next_night_has_other_plans(p, fleet, command, expected):
    on_two_dollars(p, f"[ $n = 1 ] && {{ touch $OUT/in; {until('$OUT/go')} }}; " + spends(0.1) + OWN_FILE)
    fleet.program = patched(HASTY)
    fleet.worker("one")
    add(p, "a", "b")
    night = fleet.start_night()
    wait_for((p.out / "in").exists)
    night.kill()
    night.wait()
    assert p.cli(*command.split()).returncode == 0
    night = fleet.start_night()
    wait_for(lambda: "round 2" in fleet.said("night"))
    (p.out / "go").touch()
    assert (night.wait(60), landed(p), p.calls("worker")) == (0, [*expected], len({"a", *expected}))
