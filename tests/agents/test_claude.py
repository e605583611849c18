import pytest

from nightrail.agents import driver
from nightrail.core.usage import Usage

HANG = "time.sleep(60)"
MODEL = "claude-sonnet-4-6"


def play(caller, events, then="", **fields):
    return caller.play("claude-code", events, then, **fields)


def call(id, text, stop="tool_use"):
    message = {"id": id, "model": MODEL, "usage": {"input_tokens": 1000, "output_tokens": 1}}
    parts = [
        {"type": "message_start", "message": message},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 100}},
    ]
    start, delta, end = ({"type": "stream_event", "event": part} for part in parts)
    blocks = [{"type": "text", "text": text}, {"type": "tool_use", "name": "Bash", "input": {"command": "make\ntest"}}]
    return [start, delta, {"type": "assistant", "message": {**message, "content": blocks}}, end]


def result(tokens=0, cost=0, own=0, basis="list", **fields):
    totals = {MODEL: {"inputTokens": tokens, "costUSD": cost, "costBasis": basis}}
    figures = {"total_cost_usd": cost, "modelUsage": totals, "usage": {"input_tokens": own}}
    return {"type": "result", "subtype": "success", "session_id": "s", "result": "Done.", **figures, **fields}


def retry(status, delay=10):
    return {"type": "system", "subtype": "api_retry", "error_status": status, "retry_delay_ms": delay}


def test_spend_is_estimated_call_by_call_and_then_stated(caller):
    reply = play(caller, [*call("a", "One."), *call("b", "Two."), result(2200, 0.5)])
    assert [usage.estimated_cost_usd for usage in caller.watch.spends] == pytest.approx([0.0045, 0.009, 0])
    assert reply.usage == Usage(2200, cost_usd=0.5)
    assert caller.watch.text == "One.\n> Bash make test\nTwo.\n> Bash make test\n"


def test_a_call_that_dies_keeps_its_estimate(caller):
    reply = play(caller, [*call("a", "One."), call("b", "")[0]], "sys.exit(3)")
    assert (reply.fault.kind, reply.usage.input_tokens, reply.usage.output_tokens) == ("transient", 2000, 101)


def test_a_guessed_cost_is_an_estimate(caller):
    assert play(caller, [result(10, 0.5, basis="unknown")]).usage == Usage(10, estimated_cost_usd=0.5)


@pytest.mark.parametrize("second", [result(30, 0.75, own=20), result(20, 0.5, own=20)], ids=["session", "process"])
def test_a_resumed_call_reports_only_what_is_new(caller, second):
    first = play(caller, [result(10, 0.25, own=10, subtype="error_max_budget_usd", is_error=True)], budget_usd=0.2)
    assert first.fault.kind == "budget"
    assert play(caller, [second], session=first.session).usage == Usage(20, cost_usd=0.5)
    assert "--max-budget-usd 0.200000" in " ".join(caller.commands[0])
    assert "--resume s" in " ".join(caller.commands[1])


def test_a_session_that_was_never_saved_is_begun_afresh(caller):
    session = play(caller, [result()]).session
    reply = play(caller, [], f"sys.exit(1) if '--resume' in sys.argv else emit({result()})", session=session)
    assert (reply.text, len(caller.commands)) == ("Done.", 3)


@pytest.mark.parametrize("subtype", ["error_max_budget_usd", "error_during_execution"])
def test_a_final_answer_survives_the_cap(caller, subtype):
    assert play(caller, [*call("a", "Final.", "end_turn"), result(subtype=subtype, is_error=True)]).text == "Final."


def test_the_error_that_an_interrupt_causes_is_a_stop(caller):
    last = result(1100, 0.5, subtype="error_during_execution", is_error=True)
    caller.install(
        "claude-code",
        f"signal.signal(signal.SIGINT, lambda *_: (emit({last}), os._exit(0)))\nemit(*{call('a', '')})\n{HANG}",
    )
    reply = caller.call("claude-code", stop=lambda watch: bool(watch.spends))
    assert (reply.fault.kind, reply.usage.dollars) == ("stopped", 0.5)


@pytest.mark.parametrize(
    ("error", "kind"),
    [("authentication_failed", "auth"), ("billing_error", "auth"), ("model_not_found", "config"), ("odd", "transient")],
)
@pytest.mark.parametrize("flagged", [True, False])
def test_a_notice_with_exit_0_is_no_reply(caller, error, kind, flagged):
    reply = play(caller, [{"type": "assistant", "error": error}, result(result="A notice", is_error=flagged)])
    assert (reply.text, reply.fault.kind, "A notice" in reply.fault.message) == ("", kind, True)


def test_a_reply_may_say_anything(caller):
    text = "Not logged in: auth.py gives 401 at the rate limit. Credit balance is too low \ud800"
    assert play(caller, [*call("a", text), result(result=text)]).text == text[:-1] + "?"


@pytest.mark.parametrize(
    ("retries", "kind"),
    [([retry(401)] * 2, "auth"), ([retry(529)] * 4, "transient"), ([retry(429, 300_000)], "rate_limit")],
)
def test_hopeless_retries_are_cut_short(caller, retries, kind):
    assert play(caller, retries, HANG, timeout=30).fault.kind == kind


def test_blips_are_ridden_out(caller):
    assert play(caller, [retry(401), *[retry(429)] * 2, *call("a", ""), *[retry(500)] * 3, result()]).text == "Done."


def test_a_result_is_kept_when_the_program_never_exits(caller, monkeypatch):
    monkeypatch.setattr(driver, "LINGER_SECONDS", 0.1)
    assert play(caller, [result()], "time.sleep(600)").text == "Done."


def test_events_of_the_wrong_shape_are_passed_over(caller):
    odd = [{"type": "assistant", "message": None}, {"type": "stream_event", "event": {"type": "message_delta"}}]
    assert play(caller, [*odd, result(modelUsage=[1], usage="x", permission_denials=[None])]).text == "Done."
