"""Money, tokens, time, and the faults of calls."""

import sys
import threading
import time

import pytest
from sample import PASS, check, review, spends, writer

import nightrail
from nightrail import Agent, Check, Fault, Loop, Node, Rails, Reply, Usage


def test_no_node_starts_past_the_cap_and_resume_counts_what_was_spent(bare):
    bare.setup(
        {"worker": spends(0.6) + "echo $n > code"},
        checks=[{"run": "cat code; grep -q 3 code"}],
        rails={"max_cost_usd": 1},
    )
    result = bare.run()
    assert (result["cause"], result["costUsd"], bare.calls("worker")) == ("cost", 1.2, 2)
    assert (bare.json("resume")["cause"], bare.calls("worker")) == ("cost", 2)
    result = bare.json("resume", "--max-cost-usd", "3")
    assert (result["status"], result["costUsd"]) == ("verified", 1.8)
    assert bare.json("spend")["costUsd"] == 1.8


def test_an_agent_is_stopped_as_it_passes_the_cap(p):
    p.simple(
        'for i in $(seq 60); do echo "{\\"costUsd\\": $i}" > $NIGHTRAIL_USAGE; sleep .5; done',
        rails={"max_cost_usd": 2},
    )
    result = p.run()
    assert (result["cause"], p.checked) == ("cost", 0)
    assert 2 <= result["costUsd"] <= 3


def test_agents_side_by_side_are_given_shares_of_what_remains(bare):
    critic = f"echo $NIGHTRAIL_BUDGET_USD >> $OUT/shares; sleep .5; {PASS}"
    bare.setup({"worker": spends(1), "critic": critic}, {"fix": writer(), "review": review(panel=4)})
    assert bare.run()["status"] == "verified"
    assert [float(share) for share in (bare.out / "shares").read_text().split()] == [1] * 4


def test_tokens_with_no_price_are_capped_and_never_shown_as_free(bare):
    worker = """echo '{"inputTokens": 900, "outputTokens": 200}' > $NIGHTRAIL_USAGE"""
    bare.setup({"worker": worker}, checks=[{"run": "false"}], rails={"max_tokens": 2000})
    result = bare.run()
    assert (result["cause"], result["unpricedTokens"], result["estimatedCostUsd"]) == ("tokens", 2200, None)
    shown = bare.cli("status").stdout
    assert "unknown" in shown and "$0" not in shown


def test_the_wall_budget_ends_a_running_node(bare):
    bare.simple("sleep 60", rails={"max_wall_minutes": 0.01})
    assert bare.run()["cause"] == "wall"


def test_a_killed_call_is_counted(p):
    p.simple(spends(0.5) + "[ $n = 2 ] || { touch $OUT/in; sleep 30; }")
    p.kill_at("in")
    assert p.json("resume")["costUsd"] == 1


def run_with(replies, rails=None, **keys):
    """A worker and its fallback, which take their replies from one list. Returns the result and who was called."""
    called = []

    def agent(request):
        called.append(request.agent.model)
        reply = replies[min(len(called), len(replies)) - 1]
        if isinstance(reply, Exception):
            raise reply
        return reply

    agents = {"worker": Agent(adapter="f", model="first", **keys), "spare": Agent(adapter="f", model="spare")}
    loop = Loop(goal="Go.", agents=agents, checks=[Check(run="true")], rails=rails or Rails(max_iterations=1))
    return nightrail.run(loop, adapters={"f": agent}, backoff=(0, 0)), called


def fault(kind, **keys):
    return Reply(fault=Fault(kind, "it broke", **keys), usage=Usage(cost_usd=0.01))


@pytest.mark.parametrize("failure", [fault("rate_limit"), fault("transient"), ValueError("bug")], ids=str)
def test_a_retry_spends_no_pass(inside, failure):
    result, called = run_with([failure, "done"])
    assert (result.status, result.iterations, len(called)) == ("verified", 1, 2)


def test_retries_then_the_fallback_then_an_error_and_all_are_paid_for(inside):
    result, called = run_with([fault("rate_limit")], fallback="spare")
    assert called == ["first"] * 3 + ["spare"] * 3
    assert (result.status, result.nodes[0].status, result.cost_usd) == ("halted", "error", 0.06)


@pytest.mark.parametrize("kind", ["auth", "config"])
def test_a_login_or_config_fault_halts_at_once(inside, kind):
    result, called = run_with([fault(kind)], Rails(max_iterations=5), fallback="spare")
    assert (result.cause, called) == (kind, ["first"])


def test_a_usage_window_is_waited_out(inside):
    result, _ = run_with([fault("usage_limit", resets_at=time.time()), "done"])
    assert result.verified
    assert "until" in inside.events("call.failed")[0]["next"]


def test_a_window_beyond_the_wall_budget_parks(inside):
    result, called = run_with([fault("usage_limit", resets_at=time.time() + 3600)], Rails(max_wall_minutes=5))
    assert (result.status, len(called)) == ("parked", 1)
    assert "opens again at" in result.reason


def test_an_agent_that_reaches_its_share_goes_on_with_what_the_others_leave(inside):
    sessions, began = [], threading.Event()

    def critic(request):
        if request.agent.model == "cheap":
            began.set()
            time.sleep(0.2)
            return Reply(text="VERDICT: pass", usage=Usage(cost_usd=0.1))
        began.wait(10)
        sessions.append((request.session, request.budget_usd))
        if request.session is None:
            return Reply(fault=Fault("budget", "share used"), usage=Usage(cost_usd=request.budget_usd), session="s")
        return Reply(text="VERDICT: pass", usage=Usage(cost_usd=0.3))

    agents = {name: Agent(adapter="f", model=name) for name in ("dear", "cheap")}
    loop = Loop(
        goal="Go.", agents=agents, graph={"r": Node(role="judge", panel=list(agents))}, rails=Rails(max_cost_usd=2)
    )
    result = nightrail.run(loop, adapters={"f": critic})
    assert (result.status, result.cost_usd) == ("verified", 1.4)
    assert sessions == [(None, 1), ("s", pytest.approx(0.9))]


def test_a_denied_edit_is_explained_to_the_agent_and_the_user(inside):
    prompts = []

    def agent(request):
        prompts.append(request.prompt)
        return Reply(text="Done!", denied=("Edit app.py",))

    inside.setup({"worker": {"adapter": "f"}}, {"fix": writer(), "test": check("false")}, rails={"max_iterations": 2})
    nightrail.run(adapters={"f": agent})
    assert "Nothing changed, because the tool was denied: Edit app.py" in prompts[1]
    assert "denied: Edit app.py" in inside.cli("status").stdout


def test_a_command_past_its_share_is_not_stopped_while_money_is_left(bare):
    agents = {"x": spends(0.6) + "sleep .4", "y": spends(0.05) + "sleep .8"}
    bare.setup(
        agents, {"x": writer("x"), "y": writer("y"), "test": check("true", ["x", "y"])}, rails={"max_cost_usd": 1}
    )
    result = bare.run()
    assert (result["status"], result["costUsd"]) == ("verified", 0.65)


def test_a_function_that_exits_is_an_error_and_no_hang(inside):
    loop = Loop(
        goal="Go.", agents={"worker": Agent(adapter="f")}, checks=[Check(run="true")], rails=Rails(max_iterations=1)
    )
    assert nightrail.run(loop, adapters={"f": lambda _: sys.exit(1)}, backoff=()).nodes[0].status == "error"
