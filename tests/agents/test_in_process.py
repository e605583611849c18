"""The registry, and the adapters that start no program."""

import asyncio
import time

import pytest
from agents.calling import Recorder

from nightrail.agents.base import Reply
from nightrail.agents.function import FunctionAdapter
from nightrail.agents.mock import MockAdapter, Step
from nightrail.agents.registry import BUILT_IN, adapter_names, get_adapter
from nightrail.core.errors import NightrailError
from nightrail.core.loop import Agent, Loop
from nightrail.core.usage import Usage
from nightrail.core.verdict import parse_verdict

AGENT = Agent(adapter="mine", model="gpt-4o")


def test_a_package_adds_an_adapter_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\n")
    points = "[nightrail.adapters]\nmine = nightrail.agents.mock:AgreeableAdapter\nbroken = gone:Adapter\n"
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert adapter_names(Loop()) == set(BUILT_IN)
    assert "mine" in adapter_names(Loop(agents={"worker": AGENT}))
    assert type(get_adapter("mine")).__name__ == "AgreeableAdapter"
    for name, words in ("broken", "did not load"), ("mien", "unknown adapter.*mine"):
        with pytest.raises(NightrailError, match=words):
            get_adapter(name)


def test_the_mock_passes_only_reviews(caller):
    assert parse_verdict(caller.call("mock", prompt="Goal\nVERDICT: ?", read_only=True).text).status == "pass"
    assert caller.call("mock", prompt="Goal\nVERDICT: fail").text == "[mock] Goal"


def test_scripted_steps_are_used_up_by_what_fits(caller):
    adapter = MockAdapter([Step("second", match="again", files={"a/b": "made"}), "first"])
    replies = [adapter.call(caller.request(AGENT, prompt), Recorder()) for prompt in ("go", "again", "again")]
    assert [reply.text for reply in replies] == ["first", "second", ""]
    assert (replies[2].fault.kind, (caller.cwd / "a/b").read_text()) == ("config", "made")


def test_a_functions_tokens_are_priced(caller):
    adapter = FunctionAdapter(lambda request: Reply(text=request.prompt, usage=Usage(1000)))
    reply = adapter.call(caller.request(AGENT, "hello"), Recorder())
    assert (reply.text, reply.usage.estimated_cost_usd) == ("hello", pytest.approx(0.0025))


def test_a_function_may_return_nothing_but_not_just_anything(caller):
    assert FunctionAdapter(lambda _: None).call(caller.request(AGENT), Recorder()) == Reply()
    with pytest.raises(TypeError, match="not int"):
        FunctionAdapter(lambda _: 3).call(caller.request(AGENT), Recorder())


def test_a_late_function_is_waited_for_and_has_timed_out(caller):
    reply = FunctionAdapter(lambda _: time.sleep(0.05)).call(caller.request(AGENT, timeout=0.01), Recorder())
    assert reply.fault.kind == "timeout"


@pytest.mark.parametrize(("timeout", "kind"), [(0.1, "timeout"), (None, "stopped")])
def test_a_coroutine_is_cancelled_and_cleans_up(caller, timeout, kind):
    steps = []

    async def agent(request):
        try:
            steps.append("began")
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            steps.append("cleaned")

    watch = Recorder(lambda _: bool(steps) and not timeout)
    reply = FunctionAdapter(agent).call(caller.request(AGENT, timeout=timeout), watch)
    assert (reply.fault.kind, steps) == (kind, ["began", "cleaned"])


def test_a_coroutine_runs_on_the_loop_that_was_given(caller):
    async def main():
        loop = asyncio.get_running_loop()

        async def agent(request):
            return str(asyncio.get_running_loop() is loop)

        return await asyncio.to_thread(FunctionAdapter(agent, loop).call, caller.request(AGENT), Recorder())

    assert asyncio.run(main()).text == "True"
