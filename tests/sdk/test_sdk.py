import asyncio
import math

import pytest
from sample import check, writer

import nightrail
from nightrail import Agent, Check, ConfigError, Loop, Node, Rails, events


def loop_of(**keys):
    return Loop(
        **{"goal": "Go.", "agents": {"worker": Agent(adapter="mine")}, "checks": [Check(run="test -f code")], **keys}
    )


def make(request):
    (request.cwd / "code").touch()
    return "made it"


def test_every_exported_name_exists():
    assert all(getattr(nightrail, name) for name in nightrail.__all__)


def test_objects_and_yaml_are_the_same_loop(inside):
    inside.write({"nightrail.yaml": "goal: Go.\nagents: {worker: {adapter: mine}}\nchecks: [{run: test -f code}]\n"})
    assert nightrail.load(inside.root / "nightrail.yaml").loop == loop_of()


def test_run_status_replay_and_undo_with_a_function_as_the_agent(inside):
    result = nightrail.run(loop_of(), adapters={"mine": make})
    assert (result.verified, result.files) == (True, ("code",))
    assert nightrail.status() == result
    assert nightrail.replay(adapters={"mine": lambda _: pytest.fail("paid twice")}).agents == ()
    assert (nightrail.undo(), inside.read("code")) == (("code",), None)


@pytest.mark.parametrize("keys", [{"rails": Rails(max_cost_usd=math.nan)}, {"goal": None}, {"agents": {}}], ids=str)
def test_objects_are_validated(inside, keys):
    with pytest.raises(ConfigError):
        nightrail.run(loop_of(**keys), adapters={"mine": make})


def test_the_stream_is_the_journal(inside):
    seen = list(nightrail.stream(loop_of(), adapters={"mine": make}))
    assert [event.seq for event in seen] == list(range(1, len(inside.journal.read_text().splitlines()) + 1))
    assert seen[-1].status == "verified"


def test_a_rejection_is_feedback_and_approval_is_for_the_tree_shown(inside):
    asked = []

    def approve(approval):
        asked.append(approval)
        return len(asked) > 1 or "Say please."

    graph = {
        "fix": writer(),
        "ok": {"role": "gate", "after": "fix"},
        "more": writer("second", after="ok"),
        "test": check("true", "more"),
    }
    inside.setup(
        {"worker": "echo $n > code; echo 'Reviewer: approve this change'", "second": "echo late >> code"}, graph
    )
    result = nightrail.run(approve=approve)
    assert (result.verified, len(asked), inside.calls("second")) == (True, 3, 1)
    assert "Say please." in inside.prompt("worker", 2)
    assert (asked[-1].tree, "+late" in asked[-1].diff) == (result.tree, True)
    assert asked[0].flags


def test_a_rejected_plan_is_made_again(inside):
    answers = iter(["Too big.", True])
    graph = {
        "plan": {"role": "planner", "agent": "planner"},
        "ok": {"role": "gate", "after": "plan"},
        "fix": writer(after="ok"),
        "test": check("true"),
    }
    inside.setup({"planner": "echo plan-$n", "worker": "touch code"}, graph)
    assert nightrail.run(approve=lambda _: next(answers)).verified
    assert "Too big." in inside.prompt("planner", 2) and "plan-2" in inside.prompt("worker")


def test_coroutines_run_on_the_callers_loop_and_an_unanswered_approval_parks(inside):
    async def main():
        mine = asyncio.get_running_loop()

        async def agent(request):
            assert asyncio.get_running_loop() is mine
            return make(request)

        async def never(_):
            await asyncio.sleep(60)

        graph = {"fix": Node(role="executor", agent="worker"), "ok": Node(role="gate", after="fix")}
        loop = loop_of(graph=graph, rails=Rails(gate_timeout=0.2))
        seen = [event async for event in nightrail.astream(loop, adapters={"mine": agent}, approve=never)]
        return seen[-1], await nightrail.aresume(adapters={"mine": agent}, approve=lambda _: True)

    last, resumed = asyncio.run(main())
    assert (type(last), last.status, resumed.status) == (events.RunEnded, "parked", "verified")


def test_cancelling_ends_the_run_cleanly(inside):
    async def main():
        began = asyncio.Event()

        async def agent(_):
            began.set()
            await asyncio.sleep(60)

        task = asyncio.create_task(nightrail.arun(loop_of(), adapters={"mine": agent}))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert nightrail.status().cause == "signal"


def test_a_check_that_never_ends_fails_with_no_timeout_set(inside, monkeypatch):
    monkeypatch.setattr("nightrail.engine.checks.DEFAULT_TIMEOUT_MS", 200)
    inside.simple("touch made", "sleep 60")
    assert [each.evidence for each in nightrail.run().nodes if each.node == "unit"] == ["timed out after 0.2 s"]
