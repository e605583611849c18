from datetime import datetime

import pytest

from nightrail.agents import codex
from nightrail.core.loop import Permissions

STARTED = {"type": "thread.started", "thread_id": "t-1"}
ROLLOUT = """
folder = pathlib.Path.home() / time.strftime(".codex/sessions/%Y/%m/%d")
folder.mkdir(parents=True)
record = {"type": "token_usage_record", "payload": {"model": "gpt-4o", "usage": {"input_tokens": 1000}}}
(folder / "rollout-now-t-1.jsonl").write_text(json.dumps(record) + "\\n")
"""


def said(text):
    return {"type": "item.completed", "item": {"type": "agent_message", "text": text}}


def completed(tokens):
    return {"type": "turn.completed", "usage": {"input_tokens": tokens}}


def failed(message):
    return {"type": "turn.failed", "error": {"message": message}}


def retry(why):
    return {"type": "error", "message": f"Reconnecting... 1/5 ({why})"}


def test_the_reply_is_the_last_message_and_warnings_are_no_fault(caller):
    events = [STARTED, {"type": "error", "message": "status 401"}, said("Hm."), said("status 429"), completed(5)]
    reply = caller.play("codex", events)
    assert (reply.text, reply.usage.unpriced_tokens) == ("status 429", 5)


def test_a_failed_turn_is_counted_from_the_rollout(caller):
    reply = caller.play("codex", [STARTED], f"{ROLLOUT}emit({failed('busy')})")
    assert (reply.fault.kind, reply.usage.estimated_cost_usd) == ("transient", pytest.approx(0.0025))


def test_a_subagent_is_counted_once_and_another_session_not_at_all(caller):
    threads = """
def log(thread, session, *calls):
    head = {"type": "session_meta", "payload": {"id": thread, "session_id": session}}
    used = [{"type": "token_usage_record", "payload": {"thread_id": by, "usage": {"input_tokens": n}}} for by, n in calls]
    (folder / f"rollout-now-{thread}.jsonl").write_text("".join(json.dumps(each) + "\\n" for each in [head, *used]))
log("t-2", "t-1", ("t-1", 1000), ("t-2", 200))
log("t-3", "t-3", ("t-3", 30))
"""
    reply = caller.play("codex", [STARTED], f"{ROLLOUT}{threads}emit({completed(1004)})")
    assert reply.usage.tokens == 1204


def test_a_resumed_thread_reports_only_what_is_new(caller):
    first = caller.play("codex", [STARTED, completed(10)])
    assert caller.play("codex", [STARTED, completed(35)], session=first.session).usage.tokens == 25
    assert caller.commands[1][-3:] == ["resume", "t-1", "-"]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("unexpected status 401 Unauthorized", "auth"),
        ("Missing environment variable: `KEY`.", "auth"),
        ("Quota exceeded. Check your plan.", "auth"),
        ("last status: 429", "rate_limit"),
        ("model: tiny not found", "config"),
        ("You have hit your usage limit.", "usage_limit"),
        ("stream closed at port 401", "transient"),
    ],
)
def test_a_failed_turn_is_classed(caller, message, kind):
    assert caller.play("codex", [failed(message)]).fault.kind == kind


def test_the_retries_before_it_gives_up_on_websockets_do_not_count(caller):
    events = [*[retry("unexpected status 404, url: ws://127.0.0.1/v1")] * 5, said("Fine."), completed(0)]
    assert caller.play("codex", events).text == "Fine."


def test_a_long_silent_wait_after_a_429_is_cut_short(caller, monkeypatch):
    monkeypatch.setattr("nightrail.agents.cli.LONGEST_SILENCE_AFTER_429", 0.1)
    assert caller.play("codex", [retry("last status: 429")], "time.sleep(60)").fault.kind == "rate_limit"


def test_a_raw_sandbox_flag_replaces_the_presets(caller):
    caller.play("codex", [], agent={"permissions": Permissions(raw={"codex": ["-s", "read-only"]})})
    assert "--sandbox" not in caller.commands[0]


@pytest.mark.parametrize(
    ("words", "moment"),
    [("2:09 PM", datetime(2027, 3, 1, 14, 10)), ("Mar 3rd, 2027 12:00 AM", datetime(2027, 3, 3, 0, 1)), ("noon", None)],
)
def test_the_reset_time(words, moment):
    assert codex.reset_time(f"Try again at {words}.", datetime(2027, 3, 1, 9)) == (moment and moment.timestamp())
