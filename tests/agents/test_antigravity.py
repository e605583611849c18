"""The events are those of its documentation. The real program has never been run."""

import pytest


def step(index, **fields):
    return {"event": "step_update", "step_update": {"step_index": index, "state": "DONE", **fields}}


def result(**fields):
    return {"event": "result", "result": {"status": "SUCCESS", **fields}}


USED = step(1, usage={"input_tokens": 100, "cache_read_tokens": 50, "output_tokens": 10, "thinking_tokens": 8})


def test_a_long_prompt_arrives_whole_and_the_total_adds_what_no_step_showed(caller):
    prompt = "/help\n" + 'é" ' * 60_000 + "end"
    whole = f"Your task:\n\n{prompt}"
    total = {"input_tokens": 300, "cache_read_tokens": 50, "output_tokens": 30}
    echo = f"last = {result(usage=total)}; last['result']['response'] = str(json.load(sys.stdin) == {{'event': 'user', 'message': {{'content': {whole!a}}}}}); emit(last)"
    reply = caller.play("antigravity", [USED, USED], echo, prompt=prompt, agent={"model": "gemini-2.5-flash-high"})
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("True", 350, 30)
    assert reply.usage.estimated_cost_usd > 0


def test_a_killed_call_is_counted_and_lists_what_was_refused(caller):
    tool = {"parameters": {"CommandLine": "make"}, "error": {"message": "permission check failed for make"}}
    events = [step(0, step_type="tool", tool_name="run_command", tool_info=tool), USED]
    reply = caller.play("antigravity", events, "time.sleep(60)", stop=lambda watch: bool(watch.spends))
    assert (reply.fault.kind, reply.usage.unpriced_tokens, reply.denied) == ("stopped", 160, ("run_command make",))


@pytest.mark.parametrize(
    ("events", "then", "kind"),
    [
        ([result(status="ERROR", error="Individual quota reached")], "", "usage_limit"),
        ([result(status="ERROR", error="HTTP 429")], "", "rate_limit"),
        ([result(status="WAITING", response="VERDICT: pass")], "", "transient"),
        ([result(finished_reason="print_timeout", response="VERDICT: pass")], "", "transient"),
        ([], "sys.exit('authentication required')", "auth"),
        ([result(status="ERROR", error="Your AI credits balance is too low to continue.")], "", "auth"),
        ([], "sys.exit(2)", "config"),
    ],
)
def test_errors_are_told_apart_and_are_no_reply(caller, events, then, kind):
    reply = caller.play("antigravity", events, then)
    assert (reply.text, reply.fault.kind) == ("", kind)


def test_a_refusal_that_only_the_result_names_is_listed(caller):
    reply = caller.play("antigravity", [result(response="", denied_actions=[{"action": "write_file"}])])
    assert reply.denied == ("write_file",)


def test_a_review_plans_whatever_its_preset(caller):
    for read_only in (False, True):
        caller.play("antigravity", [], agent={"permissions": "full"}, read_only=read_only)
    flags = {"--dangerously-skip-permissions", "plan", "--disable-slash-commands"}  # the last would undo plan mode
    assert [flags & set(argv) for argv in caller.commands] == [{"--dangerously-skip-permissions"}, {"plan"}]
