import pytest

RESULT = {"type": "result", "exitCode": 0}
SPAN = """
attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4.1", "gen_ai.usage.input_tokens": 10}
with open(os.environ["COPILOT_OTEL_FILE_EXPORTER_PATH"], "w") as file:
    print(json.dumps({"type": "span", "attributes": attributes}), file=file)
"""


def totals(tokens):
    figures = {"modelMetrics": {"gpt-4.1": {"usage": {"inputTokens": tokens}}}}
    return f"pathlib.Path(flag('--usage-output-file')).write_text(json.dumps({figures}))"


def test_the_totals_make_up_for_the_spans_that_are_missing(caller):
    first = caller.play("copilot-cli", [RESULT], SPAN + totals(25))
    second = caller.play("copilot-cli", [RESULT], SPAN + totals(65), session=first.session)
    assert (first.usage.tokens, second.usage.tokens) == (25, 40)


def test_a_killed_call_is_counted_from_its_spans(caller):
    reply = caller.play("copilot-cli", [], SPAN + "time.sleep(60)", stop=lambda watch: bool(watch.spends))
    assert (reply.fault.kind, reply.usage.tokens) == ("stopped", 10)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"errorType": "authentication"}, "auth"),
        ({"errorType": "quota", "statusCode": 402}, "usage_limit"),
        ({"errorType": "query", "statusCode": 404}, "config"),
        ({"errorType": "query", "statusCode": 500}, "transient"),
    ],
)
def test_a_session_error_is_no_reply_even_with_exit_0(caller, error, kind):
    events = [{"type": "assistant.message", "data": {"content": "Hm."}}, {"type": "session.error", "data": error}]
    assert caller.play("copilot-cli", [*events, RESULT]).fault.kind == kind


def test_a_missing_login_shows_only_on_stderr(caller):
    fault = caller.play("copilot-cli", [], "sys.exit('No authentication information found.')").fault
    assert (fault.kind, "copilot login" in fault.message) == ("auth", True)
