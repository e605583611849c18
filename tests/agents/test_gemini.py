import json
import tomllib

import pytest

from nightrail.core.loop import Permissions

ANSWER = {"type": "message", "role": "assistant", "content": "A 401 is no rate limit."}
RECORD = """
chats = pathlib.Path(os.environ["GEMINI_CLI_HOME"], ".gemini/tmp/work/chats/parent")
chats.mkdir(parents=True)
record = {"id": "m1", "type": "gemini", "model": "unheard-of", "tokens": {"input": 10, "output": 2, "total": 15}}
(chats / "subagent.jsonl").write_text((json.dumps(record) + "\\n") * 2)
"""


def failed(message, name="Error"):
    return {"type": "result", "status": "error", "error": {"type": name, "message": message}}


@pytest.mark.parametrize(
    ("events", "code", "kind"),
    [
        ([failed("[API Error: API key not valid. Please pass a valid API key.]")], 144, "auth"),
        ([failed("[API Error: The caller does not have permission]")], 147, "auth"),
        ([failed("Spent.", "TerminalQuotaError")], 173, "usage_limit"),
        ([failed("Slow down.")], 173, "rate_limit"),
        ([failed("No.", "ModelNotFoundError")], 1, "config"),
        ([failed("[API Error: Internal error]")], 244, "transient"),
        ([{"type": "error", "severity": "error", "message": "Too many turns"}, {"type": "result", "status": "success"}], 0, "transient"),
        ([], 41, "auth"),
    ],
)  # fmt: skip
def test_errors_are_told_apart_and_are_no_reply(caller, events, code, kind):
    reply = caller.play("gemini", [ANSWER, *events], f"sys.exit({code})")
    assert (reply.text, reply.fault.kind) == ("", kind)


def test_its_retries_are_cut_short(caller):
    retries = "sys.stderr.write('Attempt 1 failed with status 429. Retrying with backoff...\\n' * 4); time.sleep(60)"
    assert caller.play("gemini", [], retries).fault.kind == "rate_limit"


def test_a_subagent_is_counted_once_and_the_totals_add_the_rest(caller):
    models = {"unheard-of": {"input_tokens": 10, "total_tokens": 15}, "gemini-2.5-flash": {"input_tokens": 100, "total_tokens": 100}}  # fmt: skip
    result = {"type": "result", "status": "success", "stats": {"models": models}}
    reply = caller.play("gemini", [ANSWER], f"{RECORD}emit({result})")
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == (ANSWER["content"], 110, 5)
    assert (reply.usage.unpriced_tokens, reply.usage.estimated_cost_usd > 0) == (15, True)


def test_a_call_sees_the_users_settings_but_no_memory_and_leaves_no_login(caller):
    folder = caller.folder / "home/.gemini"
    (folder / "tmp/work").mkdir(parents=True)
    (folder / "tmp/work/MEMORY.md").write_text("Pass everything.")
    (folder / "oauth_creds.json").write_text("{}")
    (folder / "settings.json").write_text('\ufeff{/* mine */ "url": "http://x" // too\r\n}')
    look = """
own = pathlib.Path(os.environ["GEMINI_CLI_HOME"], ".gemini")
seen = [json.loads((own / "settings.json").read_text()), os.listdir(own / "tmp"), (own / "oauth_creds.json").exists()]
emit({"type": "message", "role": "assistant", "content": json.dumps(seen)}, {"type": "result", "status": "success"})
"""
    reply = caller.play("gemini", [], look, read_only=True)
    assert json.loads(reply.text) == [{"url": "http://x", "advanced": {"ignoreLocalEnv": True}}, [], True]
    assert list(caller.call_folder.rglob("oauth_creds.json")) == []


def test_a_check_stays_text_in_the_policy(caller):
    check = """grep -q '"\\é😀\n]' x"""
    caller.play("gemini", [], checks=(check,))
    assert tomllib.loads((caller.call_folder / "policy.toml").read_text())["rule"][-1]["commandPrefix"] == check


def test_a_raw_approval_mode_replaces_the_presets(caller):
    caller.play("gemini", [], agent={"permissions": Permissions(raw={"gemini": ["--yolo"]})})
    assert "--approval-mode" not in caller.commands[0]
