import pytest


def step(text, reason="stop", cost=0.0):
    finish = {
        "reason": reason,
        "cost": cost,
        "tokens": {"input": 10, "output": 2, "reasoning": 3, "cache": {"read": 5}},
    }
    return [{"type": "step_start"}, {"type": "text", "part": {"text": text}}, {"type": "step_finish", "part": finish}]


def log(fields):
    return f"print('timestamp=now ' + {fields!r}, file=sys.stderr, flush=True)\n"


def test_the_reply_is_the_last_step_and_no_cost_is_not_free(caller):
    reply = caller.play("opencode", [*step("VERDICT: pass", "tool-calls", 0.5), *step("A 401 is no rate limit.")])
    assert (reply.text, reply.usage.cost_usd, reply.usage.unpriced_tokens) == ("A 401 is no rate limit.", 0.5, 20)


def test_only_the_end_of_its_loop_makes_a_step_the_answer(caller, monkeypatch):
    monkeypatch.setattr("nightrail.agents.driver.LINGER_SECONDS", 0.05)
    rest = f"time.sleep(0.4); emit(*{step('Done.')})\n" + log('level=INFO message="exiting loop"') + "time.sleep(60)"
    assert caller.play("opencode", step("A summary of the history."), rest).text == "Done."


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("ProviderAuthError", {"message": "No."}, "auth"),
        ("APIError", {"message": "No.", "statusCode": 429, "responseBody": "GoUsageLimitError"}, "usage_limit"),
        ("APIError", {"message": "No.", "statusCode": 429}, "rate_limit"),
        ("APIError", {"message": "No.", "statusCode": 500}, "transient"),
        ("UnknownError", {"message": "Unexpected server error.", "ref": "err_1"}, "config"),
    ],
)
def test_an_error_is_no_reply_even_with_exit_0(caller, name, data, kind):
    logged = log('level=ERROR message=failed error="ProviderModelNotFoundError: Model not found: no/such."')
    reply = caller.play("opencode", [*step("Hm."), {"type": "error", "error": {"name": name, "data": data}}], logged)
    assert (reply.text, reply.fault.kind, reply.usage.tokens) == ("", kind, 20)


@pytest.mark.parametrize(("message", "kind"), [("Usage limit reached", "usage_limit"), ("Rate limit", "rate_limit")])
def test_it_is_not_left_to_wait_in_silence(caller, monkeypatch, message, kind):
    monkeypatch.setattr("nightrail.agents.cli.LONGEST_SILENCE_AFTER_429", 0.1)
    waits = log(f'level=ERROR message="stream error" error.error="AI_APICallError: {message}"') + "time.sleep(60)"
    assert caller.play("opencode", [], waits).fault.kind == kind
