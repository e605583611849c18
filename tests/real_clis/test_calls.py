"""Single adapter calls to the real CLIs, for what a whole run cannot show."""

import time

import pytest
from real_clis.bench import every
from real_clis.clis import ALL, CLAUDE, CODEX, COPILOT, DONE


@every(ALL)
def test_a_long_prompt_that_looks_like_a_command_arrives_whole(bench, cli):
    bench.need(cli)
    prompt = "/help " + "all these words " * 19_000 + "to the end"
    (reply,) = bench.call(cli.agent(), [DONE], {"prompt": prompt})
    assert reply["text"] == DONE["text"]
    assert prompt in bench.requests[0]


@every([CLAUDE, CODEX, COPILOT])
@pytest.mark.parametrize("sandbox", ["off", "required"])
def test_a_stopped_call_is_counted_and_resumes_with_only_new_usage(bench, cli, sandbox):
    bench.need(cli, sandbox=sandbox)
    script = [cli.shell("echo first-step"), cli.shell("touch running; sleep 20"), DONE]
    stopped, resumed = bench.call(cli.agent(permissions="full"), script, {"stop_file": "running"}, {})
    assert (stopped["fault"]["kind"], stopped["usage"]["inputTokens"]) == ("stopped", 3600)
    assert "first-step" in bench.requests[-1]
    assert resumed["usage"]["inputTokens"] == 1200 * len(bench.requests)


@every(ALL)
def test_an_interrupted_answer_is_no_reply(bench, cli):
    bench.need(cli)
    first = {**cli.shell("true"), "text": "VERDICT: pass"} if cli.shell else {"status": 500}
    (reply,) = bench.call(cli.agent(permissions="full"), [first, {**DONE, "delay": 60}], {"stop_at_request": 2})
    assert (reply["text"], reply["fault"]["kind"]) == ("", "stopped")


def test_claude_stops_at_its_budget_but_keeps_a_final_answer(bench):
    bench.need(CLAUDE)
    small = {"budget_usd": 0.001}
    stopped, resumed = bench.call(CLAUDE.agent(), [CLAUDE.shell("true"), DONE], small, small)
    assert (stopped["fault"]["kind"], stopped["usage"]["costUsd"]) == ("budget", pytest.approx(0.00381))
    assert (resumed["text"], resumed["usage"]["costUsd"]) == (DONE["text"], pytest.approx(0.00762))


@every([CLAUDE, COPILOT])
def test_the_safe_preset_runs_the_checks_and_lists_what_it_refused(bench, cli):
    bench.need(cli)
    check = """python3 -c "open('checked', 'w')" && echo fine"""
    script = [cli.shell(check), cli.shell("perl -e 'mkdir q(other)'"), DONE]
    (reply,) = bench.call(cli.agent(permissions="safe"), script, {"checks": [check]})
    assert ((bench.project / "checked").exists(), (bench.project / "other").exists()) == (True, False)
    assert ["perl" in denial for denial in reply["denied"]] == [True]


@pytest.mark.parametrize(("preset", "user"), [("standard", "root"), ("full", "root"), ("full", "ordinary")])
def test_claude_edits_under_the_wider_presets(bench, preset, user):
    bench.need(CLAUDE)
    bench.ordinary_user = user == "ordinary"
    bench.call(CLAUDE.agent(permissions=preset), CLAUDE.edit(bench.hello))
    assert bench.hello.read_text() == "new\n"


@every([CLAUDE, COPILOT])
def test_a_review_can_read_the_logs_that_its_prompt_names(bench, cli):
    bench.need(cli)
    log = bench.folder / "logs/unit.log"
    log.parent.mkdir()
    log.write_text("the whole failure\n")
    read = (
        {"tool": "Read", "args": {"file_path": str(log)}}
        if cli is CLAUDE
        else {"tool": "view", "args": {"path": str(log)}}
    )
    bench.call(cli.agent(), [read, DONE], {"read_only": True, "readable": [str(log.parent)]})
    assert "the whole failure" in bench.requests[1]


def test_codex_reports_a_refused_patch(bench):
    bench.need(CODEX)
    (reply,) = bench.call(CODEX.agent(), CODEX.edit(bench.hello), {"read_only": True})
    assert "patch rejected" in reply["denied"][0]


@pytest.mark.parametrize("overage", [False, True], ids=["closed", "overage"])
def test_claude_names_the_end_of_a_usage_window(bench, overage):
    bench.need(CLAUDE)
    bench.env["CLAUDE_CODE_OAUTH_TOKEN"] = bench.env.pop("ANTHROPIC_API_KEY")
    reset = int(time.time()) + 7200
    window = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    window |= {"overage-status": "allowed"} if overage else {}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in window.items()}
    step = CLAUDE.shell("sleep 5") if overage else {"status": 429}
    (reply,) = bench.call(CLAUDE.agent(permissions="full"), [{**step, "headers": headers}, DONE])
    assert (reply["fault"]["kind"], reply["fault"]["resetsAt"], len(bench.requests)) == ("usage_limit", reset, 1)


@pytest.mark.parametrize("overage", [False, True], ids=["closed", "overage"])
def test_codex_names_the_end_of_a_usage_window(bench, overage):
    bench.need(CODEX)
    reset = int(time.time()) + 2 * 86_400
    window = {"primary-used-percent": 100, "primary-window-minutes": 300, "primary-reset-at": reset}
    window |= {"credits-has-credits": "true", "credits-unlimited": "false"}
    paid = {**CODEX.shell("sleep 5"), "headers": {f"x-codex-{name}": value for name, value in window.items()}}
    refused = {"status": 429, "body": {"error": {"type": "usage_limit_reached", "resets_at": reset}}}
    (reply,) = bench.call(CODEX.agent(), [paid if overage else refused, DONE])
    assert reply["fault"]["kind"] == "usage_limit"
    assert reset <= reply["fault"]["resetsAt"] <= reset + 60
