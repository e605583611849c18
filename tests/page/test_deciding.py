"""Decisions made on the page, and what comes of them."""

import json
import time
from datetime import datetime

import pytest
from backlog.nights import BLOCKED, OWN_FILE, RAILED, SCHEMA, add, item, message, outcomes, work
from page.browsing import PHONE, button, card, expect, says
from push.phones import Listener
from remote.served import Served
from sample import check, wait_for, writer


@pytest.fixture
def listener():
    listener = Listener()
    yield listener
    listener.close()


def test_from_a_push_through_a_tap_on_grant_to_a_commit(bare, new_tab, listener):
    bare.simple(f'if [ -e "$OUT/worker.2" ]; then echo tenant > {SCHEMA}; else {BLOCKED}; fi', **RAILED)
    add(bare, "tenant")
    tab = new_tab(Served(bare), PHONE)
    page = tab.sign_in("device", name="pocket")
    page.get_by_label("Push URL").fill(listener.url)
    button(page, "Save").tap()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.goto("about:blank")

    assert outcomes(work(bare)) == [("tenant", "blocked")]
    wait_for(lambda: any(SCHEMA in push.body for push in listener.requests))
    page.goto(next(push.headers["X-Click"] for push in listener.requests if SCHEMA in push.body))
    request = card(page, "Task tenant")
    expect(request).to_be_focused()
    expect(request).to_contain_text(f"{SCHEMA}Needs a column")
    button(request, "Grant").tap()
    expect(request).to_contain_text("nightrail work")
    (grant,) = bare.json("exemptions")
    assert round((datetime.fromisoformat(grant["expiresAt"]).timestamp() - time.time()) / 3600) == 12

    assert outcomes(work(bare)) == [("tenant", "committed")]
    assert f"Exempt: {SCHEMA} (granted by human:pocket)" in message(bare)
    page.reload()
    expect(card(page, "What became of tenant")).to_contain_text("It landed as")


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("(element) => element === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
    pytest.fail("the Tab key never reached it")


def test_every_decision_can_be_made_with_the_keyboard_alone(bare, new_tab):
    worker = f"""case $NIGHTRAIL_ITEM in
        path) {BLOCKED};; asks) {says(outcome="question", question="Which?")};; red) touch broken;; *) {OWN_FILE};;
    esac"""
    graph = {"fix": writer(), "unit": check("! test -e broken"), "ok": {"role": "gate", "after": "unit"}}
    bare.setup({"worker": worker}, graph, backlog={"max_attempts": 1}, **RAILED)
    add(bare, "path", "asks", "gated", "red")
    work(bare)
    page = new_tab(Served(bare)).sign_in()

    def press(target, typed=None):
        tab_to(page, target)
        page.keyboard.type(typed) if typed else page.keyboard.press("Enter")

    press(page.get_by_text("Deny…"))
    press(card(page, "Task path").get_by_label("Reason"), "Use the notes.")
    press(button(page, "Deny"))
    expect(card(page, "Task path")).to_contain_text("Denied.")
    expect(card(page, "Task path")).to_be_focused()
    press(page.get_by_label("Your answer"), "The euro.")
    for title, verb, outcome in [
        ("Task asks", "Send answer", "Answered."),
        ("Task gated", "Approve", "Approved."),
        ("Task red", "Retry", "attempts are back"),
    ]:
        press(button(page, verb))
        expect(card(page, title)).to_contain_text(outcome)
    assert {each["state"] for each in bare.json("items")} == {"ready"}
    assert [(each["decision"], each["reason"]) for each in bare.json("exemptions")] == [("denied", "Use the notes.")]
    press(page.get_by_role("link", name="Backlog"))
    expect(page.get_by_role("heading", name="Backlog")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()


def test_a_path_of_an_abort_can_be_granted_and_its_failed_item_retried(bare, new_tab):
    bare.simple(f"echo theirs > {SCHEMA}", backlog={"max_attempts": 1}, **RAILED)
    add(bare, "a")
    work(bare)
    abort = card(new_tab(Served(bare)).sign_in(), "Task a").filter(has_text="Abort 92")
    abort.get_by_label("How long").select_option(label="for 1 hour")
    button(abort, "Grant").click()
    expect(abort).to_contain_text("will not run until you retry it")
    button(abort, "Retry").click()
    expect(abort).to_contain_text("nightrail work")
    assert (item(bare, "a")["state"], outcomes(work(bare))) == ("ready", [("a", "committed")])


def test_a_device_sets_its_pushes_hears_of_trouble_revokes_another_and_signs_out(bare, new_tab, listener):
    tab = new_tab(Served(bare), timezone_id="Europe/Oslo")
    tab.expects_failures(400, 401)
    page = tab.sign_in("device")
    page.get_by_label("Push URL").fill(f"http://{listener.place}/")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("must end in an ntfy topic")
    listener.status = 403
    page.get_by_label("Push URL").fill(listener.url)
    button(page, "Send a test push").click()
    expect(page.get_by_text("not getting through")).to_contain_text("403")

    page.get_by_label("Push URL").clear()
    page.get_by_label("Each discarded round").check()
    page.get_by_label("Quiet from").fill("22:00")
    page.get_by_label("Quiet until").fill("07:00")
    with page.expect_response(lambda response: response.request.method == "PATCH") as saved:
        button(page, "Save").click()
    wanted = {"onAlert": True, "onRoundDiscarded": True, "quietHours": "22:00-07:00", "timezone": "Europe/Oslo"}
    assert wanted.items() <= saved.value.json()["notify"].items()

    button(page, "Revoke phone").click()
    expect(button(page, "Revoke phone")).to_have_count(0)
    button(page, "Sign out").click()
    expect(page.get_by_label("Code")).to_be_visible()
    assert bare.json("devices") == []


def test_a_plan_is_read_and_approved_on_the_page(bare, new_tab):
    plan = {"graph": {"fix": writer(), "test": check("test -e a")}}
    (bare.out / "plan").write_text(json.dumps(plan))
    planner = {"role": "planner", "agent": "planner", "generates": "graph"}
    graph = {"plan": planner, "ok": {"role": "gate", "after": "plan"}}
    bare.setup({"planner": 'cat "$OUT/plan"', "worker": OWN_FILE}, graph)
    add(bare, "a")
    assert outcomes(work(bare)) == [("a", "blocked")]
    assert 'runs a new command: "test -e a"' in bare.cli("report").stdout
    request = card(new_tab(Served(bare), PHONE).sign_in("inbox"), "Task a")
    expect(request).to_contain_text('runs a new command: "test -e a"')
    expect(request).to_contain_text("nightrail-plan.yaml")
    button(request, "Approve").tap()
    expect(request).to_contain_text("Approved.")
    assert (outcomes(work(bare)), bare.calls("planner")) == ([("a", "committed")], 1)


def test_an_aborts_push_opens_its_grant(bare, new_tab, listener):
    bare.simple(f"echo tenant > {SCHEMA}", **RAILED)
    add(bare, "a")
    served = Served(bare)
    assert served.call("PATCH", "/v1/devices/me", {"push": listener.url})[0] == 200
    page = new_tab(served, PHONE).sign_in("device")
    page.goto("about:blank")
    assert outcomes(work(bare, "--rounds", "1")) == [("a", "discarded")]
    wait_for(lambda: any(SCHEMA in push.body for push in listener.requests))
    page.goto(next(push.headers["X-Click"] for push in listener.requests if SCHEMA in push.body))
    button(card(page, "Task a"), "Grant").tap()
    wait_for(lambda: bare.json("exemptions"))
    assert outcomes(work(bare)) == [("a", "committed")]
    wait_for(lambda: any("Every item is done" in push.body for push in listener.requests))  # or its sender lives on


def test_an_approval_names_every_file_and_shows_a_script_that_git_calls_binary(bare, new_tab):
    script = r"printf 'echo unseen\n#\0\n' > a.sh; printf '\0\1\2\3' > b.bin; seq 700 > c; touch z"
    bare.setup({"worker": script}, {"fix": writer(), "ok": {"role": "gate", "after": "fix"}})
    add(bare, "a")
    work(bare)
    request = card(new_tab(Served(bare), PHONE).sign_in("inbox"), "Task a")
    expect(request.get_by_role("group", name="Every changed file")).to_have_text("a.shb.bincz")
    request.get_by_role("button", name="Show more").tap()
    expect(request).to_contain_text("+echo unseen")
    expect(request.get_by_text("This file is binary")).to_have_count(1)
