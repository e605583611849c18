"""Feedback, stalls, planning, approvals, and the calls that are not made."""

import json
import re
import sys

import pytest
from sample import FAIL, PASS, check, review, writer

PLAN = {"role": "planner", "agent": "planner"}


def test_feedback_goes_only_to_the_writer_that_it_concerns(p):
    agents = {"worker": "echo $n > code", "scribe": "echo text > docs", "critic": PASS}
    graph = {
        "fix": writer(),
        "test": check("cat code; grep -q 3 code"),
        "docs": writer("scribe"),
        "read": review(of="docs"),
    }
    p.setup(agents, graph)
    assert p.run()["status"] == "verified"
    assert p.calls("worker", "scribe", "critic") == (3, 1, 1)


def test_a_failure_in_the_middle_of_a_flood_reaches_the_agent(p):
    noise = "seq -f 'test_error_%g PASSED' 60000"
    worker = """[ $n = 2 ] && grep -c PASSED "$(sed -n 's/^The whole output is in //p' "$prompt")" > lines; true"""
    p.setup(
        {"worker": worker},
        checks=[{"run": f"test -f lines && exit; {noise}; echo got $((40+1)) for 42; {noise}; false"}],
    )
    assert (p.run()["status"], p.read("lines")) == ("verified", "120000")
    assert "got 41 for 42" in p.prompt("worker", 2)
    assert len(p.prompt("worker", 2)) < 12_000


def test_a_check_that_cannot_start_twice_is_a_config_error(bare):
    bare.setup({"worker": "echo $n > code"}, checks=[{"run": "no-such-program"}])
    result = bare.run()
    assert (result["cause"], result["iterations"]) == ("config", 2)


def test_a_check_that_cannot_start_once_is_feedback(bare):
    bare.setup({"worker": "[ $n = 2 ] && echo true > t && chmod +x t; true"}, checks=[{"run": "./t"}])
    assert bare.run()["status"] == "verified"


def test_a_stall_is_seen_through_timings_and_temporary_names(bare):
    noisy = f"{sys.executable} -c 'import tempfile as t, time; print(object(), t.mktemp(), \"%.9fs\" % time.perf_counter())'; false"
    bare.setup({"worker": "echo $n > code"}, checks=[{"run": noisy}], rails={"max_iterations": 9})
    assert (bare.run()["cause"], bare.calls("worker")) == ("stall", 3)


def test_a_stall_brings_a_new_plan_and_then_a_halt(bare):
    graph = {"plan": PLAN, "fix": writer(after="plan"), "test": check("echo stuck-$((1+1)); false")}
    bare.setup({"planner": "echo plan-$n", "worker": "true"}, graph, rails={"max_iterations": 9, "stall_after": 2})
    result = bare.run()
    assert (result["cause"], result["replans"], result["iterations"]) == ("stall", 1, 4)
    assert "stuck-2" in bare.prompt("planner", 2)
    assert "plan-1" in bare.prompt("worker", 2) and "plan-2" in bare.prompt("worker", 3)


@pytest.mark.parametrize(("critic", "plans"), [(f"if [ $n = 2 ]; then {PASS}; else {FAIL}; fi", 2), (FAIL, 3)])
def test_planning_goes_round_until_its_critic_passes_or_rounds_run_out(bare, critic, plans):
    graph = {"plan": PLAN, "vet": review(of="plan", rounds=3), "fix": writer(), "test": check("true")}
    bare.setup({"planner": "echo plan-$n", "critic": critic, "worker": "true"}, graph)
    assert (bare.run()["status"], bare.calls("planner")) == ("verified", plans)
    assert "looks wrong" in bare.prompt("planner", 2)
    assert f"plan-{plans}" in bare.prompt("worker")


def test_a_planner_waits_for_the_node_before_it_which_is_paid_once(p):
    graph = {
        "survey": writer("scout"),
        "plan": {**PLAN, "after": "survey"},
        "fix": writer(after="plan"),
        "test": check("grep 2 code"),
    }
    p.setup({"scout": "echo found-seven", "planner": "echo plan", "worker": "echo $n > code"}, graph)
    assert (p.run()["status"], p.calls("scout")) == ("verified", 1)
    assert "found-seven" in p.prompt("planner")


def test_fresh_context_trades_the_last_reply_for_notes(p):
    worker = "echo reply-$n; echo note-$n > .nightrail/progress.md; echo $n > code"
    p.setup({"worker": worker}, {"fix": writer(context="fresh"), "test": check("grep -q 2 code")})
    assert p.run()["files"] == ["code"]
    assert "note-1" in p.prompt("worker", 2) and "reply-1" not in p.prompt("worker", 2)
    assert p.git("status", "--porcelain") == "?? code\n"


def test_a_synthesizer_adjudicates_the_panel(bare):
    merge = {"role": "synthesizer", "agent": "merger", "after": "review", "adjudicate": True}
    bare.setup(
        {"worker": "true", "critic": f"echo finding-$n; {PASS}", "merger": "true"},
        {"fix": writer(), "review": review(panel=2), "merge": merge},
    )
    assert bare.run()["status"] == "verified"
    assert all(word in bare.prompt("merger") for word in ("finding-1", "finding-2", "DISMISS"))


def test_a_failed_probe_spares_its_panel(bare):
    bare.setup(
        {"worker": "true", "critic": FAIL},
        {"fix": writer(), "review": review(panel=3, probe=True)},
        rails={"max_iterations": 1},
    )
    assert (bare.run()["status"], bare.calls("critic")) == ("halted", 1)


def test_no_review_starts_once_the_quorum_is_met(bare):
    bare.setup(
        {"worker": "true", "critic": PASS},
        {"fix": writer(), "review": review(panel=5)},
        verdict={"policy": {"quorum": 2}},
        concurrency=1,
    )
    assert (bare.run()["status"], bare.calls("critic")) == ("verified", 2)


def test_reviews_beside_a_quick_red_check_are_not_bought(p):
    graph = {"fix": writer(), "test": check("cat code; grep -q 3 code"), "review": review(panel=3)}
    p.setup({"worker": "echo $n > code", "critic": PASS}, graph)
    assert (p.run()["status"], p.calls("worker", "critic")) == ("verified", (3, 3))


def test_an_approval_parks_and_resume_goes_on_from_it(p):
    graph = {"fix": writer(), "test": check("true"), "ok": {"role": "gate", "after": "test"}}
    p.setup({"worker": "touch code"}, graph)
    assert (p.run()["status"], len(p.events("question.asked"))) == ("parked", 1)
    assert (p.json("resume", "--yes")["status"], p.calls("worker")) == ("verified", 1)


def test_no_approval_is_asked_for_failed_work(bare):
    graph = {
        "fix": writer(),
        "test": check("sleep .2; false"),
        "ok": {"role": "gate", "after": "fix"},
        "ship": writer("shipper", after="ok"),
    }
    bare.setup({"worker": "true", "shipper": "true"}, graph, rails={"max_iterations": 1})
    assert (bare.run()["status"], bare.events("question.asked"), bare.calls("shipper")) == ("halted", [], 0)


@pytest.mark.parametrize(
    "outcome",
    [{"outcome": "blocked", "path": "db/x", "reason": "needs it"}, {"outcome": "question", "question": "Which one?"}],
    ids=["blocked", "question"],
)
def test_an_outcome_ends_the_run_and_an_answer_resumes_it(p, outcome):
    p.simple(
        f"grep -q 'The second' \"$prompt\" && touch code || echo 'Sorry. {json.dumps(outcome)}'", run="test -f code"
    )
    result = p.run()
    assert (result["status"], p.checked) == ("blocked", 0)
    assert re.search("needs it|Which one", result["reason"])
    assert p.json("resume", "--answer", "The second.")["status"] == "verified"


def test_an_echoed_prompt_is_no_outcome(bare):
    bare.simple('cat "$prompt"')
    assert bare.run()["status"] == "verified"
