import json
import subprocess
import sys

import pytest
from backlog.nights import BLOCKED, RAILED, SCHEMA, add
from push.phones import drained, pair, published, quiet_now, trouble
from sample import NIGHTRAIL, spends, until, wait_for

from nightrail.backlog.crew import ThisMachine
from nightrail.backlog.night import Limits
from nightrail.backlog.work import work
from nightrail.engine.context import Hooks
from nightrail.journal.home import project_id, state_home
from nightrail.push.announce import announcing
from nightrail.sdk.project import open_project

PAGE = "http://127.0.0.1:4747/#"


def pushes(topic, **how):
    drained()
    return {each["title"]: each for each in published(topic, **how)}


def test_an_aborted_round_is_one_push_at_once_with_its_paths(home, topic):
    home.simple(f"echo hunter2 >> {SCHEMA}; echo x > 'db/é\nb'", **RAILED)
    add(home, "tenant")
    pair(topic, on_round_discarded=True, **quiet_now()[0])
    pair(f"{topic}-2", "no-alerts", on_alert=False, on_round_discarded=True)
    night = home.json("work", "--rounds", "1")
    (alert,) = pushes(topic).values()
    assert alert["title"] == "repo / tenant: ABORT (code 92)" and alert["priority"] == 5
    assert alert["message"].splitlines()[1:] == [SCHEMA, "db/é\\nb"]
    assert alert["click"] == f"{PAGE}/inbox/{project_id(home.root)}/{night['rounds'][0]['item']}"
    everything = published(topic, scheduled=True)
    assert [each["title"] for each in everything[1:]] == ["repo: the night is over"]
    assert "0 committed, 1 discarded" in everything[1]["message"]
    other = pushes(f"{topic}-2")
    assert list(other) == ["repo / tenant: round discarded", "repo: the night is over"]
    assert SCHEMA in other["repo / tenant: round discarded"]["message"]


def test_a_night_pushes_what_needs_a_person_and_quotes_nothing(home, topic):
    asks = "echo '" + json.dumps({"outcome": "question", "question": "Is it hunter2?"}) + "'"
    blocked = BLOCKED.replace("needs a column", "hunter2")
    worker = f'case $NIGHTRAIL_ITEM in path) {blocked};; ask) {asks};; *) echo hunter2 > "$NIGHTRAIL_ITEM";; esac'
    home.simple(spends(0.25) + worker, "! cat red", backlog={"max_attempts": 1}, **RAILED)
    for name in ("path", "ask", "red", "good"):
        home.cli("add", "Use hunter2", "--id", name)
    pair(topic)
    pair(f"{topic}-2", "eager", on_round_discarded=True)
    night = home.json("work")
    got, eager = pushes(topic), pushes(f"{topic}-2")
    assert set(got) == {"repo / path: asks for a path", "repo / ask: has a question", "repo: the night is over"}
    assert len(published(topic)) == 3
    request, end = got["repo / path: asks for a path"], got["repo: the night is over"]
    assert SCHEMA in request["message"] and request["click"] == f"{PAGE}/inbox/{project_id(home.root)}/path"
    assert "1 committed, 1 discarded, 2 blocked" in end["message"] and "$1.00" in end["message"]
    assert end["click"] == f"{PAGE}/runs/{project_id(home.root)}/{night['runId']}"
    assert set(eager) - set(got) == {"repo / red: round discarded"}
    assert "Red: unit" in eager["repo / red: round discarded"]["message"]
    assert "hunter2" not in json.dumps(eager)


def test_the_periodic_report_goes_to_those_who_want_it(home, listen):
    wants, other = listen(), listen()
    home.simple(until('"$OUT/go"') + "echo x > x")
    add(home, "a")
    pair(wants.url)
    pair(other.url, "other", on_report=False)
    heard = []

    def on_event(event):
        heard.append(event)
        if wants.requests:
            (home.out / "go").touch()

    project = open_project(None, None)
    hooks = announcing(home.root, Hooks(on_event=on_event))
    state = work(project.loop, home.root, project.origin, Limits(report_seconds=0.3), hooks, ThisMachine())
    drained()
    assert set(wants.titles[:-1]) == {"repo: the night so far"} and "0 committed" in wants.requests[0].body
    assert wants.titles[-1:] == other.titles == ["repo: the night is over"]
    assert heard[-1] == state.ended


def test_a_parked_run_and_its_resumption_are_pushed(home, topic):
    graph = {
        "fix": {"role": "executor", "agent": "worker"},
        "unit": {"role": "tester", "run": "true", "after": "fix"},
        "ship": {"role": "gate", "after": "unit"},
    }
    home.setup({"worker": "echo x > x"}, graph)
    pair(topic)
    run = home.run()
    assert list(pushes(topic)) == ["repo: waits for an approval", "repo: run parked"]
    home.json("resume", "--yes")
    assert pushes(topic)["repo: run verified"]["click"].endswith(run["runId"])


def test_very_many_long_paths_still_make_a_small_push(home, topic):
    home.simple(f"for i in $(seq 40); do mkdir -p db/$i/{'é' * 120}; echo x > db/$i/{'é' * 120}/x; done", **RAILED)
    pair(topic)
    home.run()
    alert = pushes(topic)["repo: ABORT (code 92)"]
    assert alert["message"].endswith("…\nand 32 more") and len(alert["message"].encode()) < 2500


def test_a_production_match_is_pushed_without_its_value(home, topic):
    home.simple("true", files={".env": "URL=hunter2.prod\n"}, rails={"prod_patterns": ["hunter2"]})
    pair(topic)
    home.run()
    got = pushes(topic)
    assert "production" in got["repo: ABORT (code 91)"]["message"] and "hunter2" not in json.dumps(got)


def test_a_silent_service_holds_neither_the_run_nor_its_pipes_nor_its_lock(home, listener):
    listener.open.clear()
    home.simple("echo $n > x")
    pair(listener.url)
    assert home.run()["status"] == home.run()["status"] == "verified"
    assert not trouble()  # the first attempt has not even timed out
    listener.open.set()
    drained()
    assert listener.titles == ["repo: run verified"] * 2


def test_a_push_outlives_a_killed_runner(home, listener):
    listener.status = 503
    worker = f'[ $NIGHTRAIL_ITEM = a ] && echo x >> {SCHEMA} || {{ touch "$OUT/second"; sleep 60; }}'
    home.simple(worker, backlog={"max_attempts": 1}, **RAILED)
    add(home, "a", "b")
    pair(listener.url)
    home.kill_at("second", "work", "--jobs", "1")
    listener.status = 200
    wait_for(lambda: listener.titles)
    assert listener.titles == ["repo / a: ABORT (code 92)"]


def test_a_damaged_database_does_not_fail_a_run(home, listener):
    home.simple("echo x > x")
    pair(listener.url)
    (state_home() / "nightrail.db").write_text("damaged" * 1000)
    assert home.run()["status"] == "verified"


@pytest.mark.parametrize("paired", [False, True])
def test_with_no_push_url_a_run_opens_no_database(home, paired):
    home.simple("echo x > x")
    if paired:
        pair(None)
    argv = [sys.executable, "-X", "importtime", *NIGHTRAIL[1:], "run"]
    done = subprocess.run(argv, env=home.env, capture_output=True, text=True, check=True)
    assert "nightrail.push.announce" in done.stderr and "sqlite3" not in done.stderr
    assert (state_home() / "nightrail.db").exists() == paired
