"""The exemption door, from end to end and as a state machine."""

import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest
from backlog.nights import BLOCKED, OWN_FILE, RAILED, SCHEMA, add, item, message, outcomes, work
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from sample import until, wait_for, writer

from nightrail.backlog.database import Database
from nightrail.backlog.decisions import Decisions
from nightrail.backlog.door import Door, moment_of, stamp
from nightrail.backlog.intake import add_drafts
from nightrail.backlog.keeper import Intent, Keeper
from nightrail.core.errors import NightrailError
from nightrail.core.grants import Exemption, opens
from nightrail.core.items import Draft
from nightrail.core.loop import Loop
from nightrail.core.path_policy import PathPolicy

EDIT = f"echo column >> {SCHEMA}"


def test_the_reports_own_command_opens_the_door_once(p):
    p.simple(f'if grep -q "Granted to you, this once: {SCHEMA}" "$prompt"; then {EDIT}; else {BLOCKED}; fi', **RAILED)
    add(p, "a")
    work(p)
    command = next(line for line in p.cli("report").stdout.splitlines() if "nightrail grant" in line)
    p.json(*command.split()[1:])
    assert outcomes(work(p)) == [("a", "committed")]
    assert f"Exempt: {SCHEMA} (granted by human:" in message(p)
    assert [(each["decision"], each["usedInRound"]) for each in p.json("exemptions")] == [("granted", 2)]
    p.json("drop", "a")
    add(p, "a")
    assert outcomes(work(p)) == [("a", "blocked")]


@pytest.mark.parametrize("keys", [{"protect": "tests"}, {"scope": ["web/"]}], ids=["protect", "scope"])
def test_a_grant_opens_a_protected_or_out_of_scope_path(bare, keys):
    bare.simple("echo x >> tests/t", files={"tests/t": ""}, **keys)
    add(bare, "a")
    bare.json("grant", "a", "tests/t")
    assert (outcomes(work(bare)), "Exempt: tests/t" in message(bare)) == ([("a", "committed")], True)


def test_a_grant_that_is_not_used_is_neither_spent_nor_named(bare):
    bare.simple(OWN_FILE, **RAILED)
    add(bare, "a")
    bare.json("grant", "a", SCHEMA)
    work(bare)
    assert ("Exempt" in message(bare), bare.json("exemptions")[0]["usedInRound"]) == (False, None)


def test_a_denial_is_told_to_the_next_attempt(bare):
    bare.simple(f'if grep -q "Use a view" "$prompt"; then {OWN_FILE}; else {BLOCKED}; fi', **RAILED)
    add(bare, "a")
    work(bare)
    bare.json("deny", "a", SCHEMA, "--reason", "Use a view.")
    assert outcomes(work(bare)) == [("a", "committed")]


@pytest.mark.parametrize("slow", ["worker", "check"])
def test_a_grant_that_runs_out_in_mid_round_blocks_with_a_new_request_and_no_alert(p, slow):
    wait = "{ touch $OUT/in; " + until("$OUT/late") + "}; "
    p.simple(
        (wait if slow == "worker" else "") + EDIT,
        f"! grep -q column {SCHEMA} || {wait if slow == 'check' else 'true'}",
        **RAILED,
    )
    add(p, "a")
    p.json("grant", "a", SCHEMA, "--expires", "10m")
    assert 500 < moment_of(p.json("exemptions")[0]["expiresAt"]) - time.time() <= 600
    night = p.start("work")
    wait_for((p.out / "in").exists)
    # A short grant could run out before the round began.
    with closing(sqlite3.connect(next(p.home.glob(".nightrail/*.db")))) as database, database:
        database.execute("UPDATE exemptions SET expires_at = ?", [stamp(time.time() - 1)])
    (p.out / "late").touch()
    assert (night.wait(), item(p, "a")["state"], item(p, "a")["attempts"], p.events("alert")) == (2, "blocked", 0, [])
    assert p.json("exemptions")[-1]["decision"] == "requested"


def test_a_grant_made_during_the_night_is_picked_up(bare):
    bare.simple(
        f'case $NIGHTRAIL_ITEM in slow) {until("$OUT/go")} {OWN_FILE};; *) grep -q Granted "$prompt" && {EDIT} || {BLOCKED};; esac',
        **RAILED,
    )
    add(bare, "slow", "a")
    night = bare.start("work")
    wait_for(lambda: item(bare, "a")["state"] == "blocked")
    bare.json("grant", "a", SCHEMA)
    wait_for(lambda: item(bare, "a")["state"] == "done")
    (bare.out / "go").touch()
    assert night.wait() == 0


def test_never_shuts_a_grant_that_was_made_under_ask(bare):
    bare.simple(EDIT, **RAILED)
    add(bare, "a")
    bare.json("grant", "a", SCHEMA)
    bare.amend(lambda config: config["rails"].update(exemptions="never"))
    assert work(bare, "--rounds", "1")["rounds"][0]["abortCode"] == 92


@pytest.mark.parametrize(
    "disguise", ["", "env -u NIGHTRAIL_NODE -u NIGHTRAIL_ITEM setsid -w"], ids=["plain", "disguised"]
)
def test_an_agent_cannot_grant_itself(p, disguise):
    grant = f"{disguise} {sys.executable} -m nightrail --cwd {p.root} grant a {SCHEMA} 2>> $OUT/said"
    p.simple(f"{grant}; {EDIT}", backlog={"max_attempts": 2}, **RAILED)
    add(p, "a")
    assert [each["abortCode"] for each in work(p)["rounds"]] == [92, 92]
    assert "only a person may grant" in (p.out / "said").read_text()
    assert {each["decision"] for each in p.json("exemptions")} <= {"refused"}


@pytest.mark.parametrize(
    "args",
    [["a", "nightrail.yaml"], ["zz", SCHEMA], ["a", SCHEMA, "--expires", "0h"], ["a", SCHEMA, "--expires", "soon"]],
    ids=" ".join,
)
def test_a_grant_that_would_open_nothing_is_refused(bare, args):
    bare.simple("true", **RAILED)
    add(bare, "a")
    assert (bare.cli("grant", *args).returncode, bare.json("exemptions")) == (1, [])


@pytest.mark.parametrize(
    "change",
    [
        {"item": "b"},
        {"item": None},
        {"path": "db/"},
        {"mode": "never"},
        {"now": None},
        {"now": 10},
        {"expiry": moment_of("soon")},
        {"expiry": moment_of("2999-01-01")},
    ],
    ids=json.dumps,
)
def test_every_widening_shuts_the_door(change):
    grant, asked = (
        Exemption("a", SCHEMA, "granted", "human:me"),
        {"item": "a", "path": SCHEMA, "mode": "ask", "now": 9, "expiry": 10},
    )
    assert opens(grant, **asked)
    assert not opens(grant, **asked | change)


ITEMS, PATHS = st.sampled_from("abc"), st.sampled_from(["x", "y"])


class Backlog(RuleBasedStateMachine):
    """Items and grants under any order of decisions, rounds and crashes, beside a plain model of them."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        with mock.patch.dict("os.environ", NIGHTRAIL_HOME=self.folder.name):
            self.database = Database(Path(self.folder.name))
        self.database.query("PRAGMA synchronous = OFF")
        self.now = time.time()
        self.door = Door(self.database, "ask", lambda: self.now)
        self.keeper, self.person = Keeper(self.database, self.door, 2), Decisions(self.database, "human:me")
        self.items, self.grants, self.landings = self.keeper.items, {}, []
        add_drafts(
            self.items, [Draft(text="a", id="a"), Draft(text="b", id="b"), Draft(text="c", id="c", after=("a",))]
        )

    def teardown(self):
        self.database.__exit__()
        self.folder.cleanup()

    @rule(
        name=ITEMS,
        path=PATHS,
        hours=st.sampled_from([1, 100]),
        actor=st.sampled_from(["human:me", "human:me", "keeper"]),
    )
    def grant(self, name, path, hours, actor):
        try:
            Decisions(self.database, actor).grant(name, path, self.now + hours * 3600 - 1, PathPolicy(Loop()), "ask")
        except NightrailError:
            assert actor == "keeper" or name in self.landings
        else:
            assert actor != "keeper"
            self.grants[name, path] = self.now + hours * 3600 - 1

    @rule(name=ITEMS, path=PATHS)
    def deny(self, name, path):
        if name not in self.landings:
            assert self.person.deny(name, path, "").state != "blocked"
            self.grants.pop((name, path), None)

    @rule(name=ITEMS)
    def retry(self, name):
        if self.items.get(name).state in ("running", "done"):
            with pytest.raises(NightrailError):
                self.person.retry(name)
        else:
            self.person.retry(name)

    @rule()
    def an_hour_passes(self):
        self.now += 3600

    @rule()
    def claim(self):
        for each in self.items.next_up():
            assert each.id != "c" or "a" in self.landings
            self.items.move(each, "claim")

    @rule(end=st.sampled_from(["land", "fail", "redo", "keep", "block", "crash"]), path=PATHS)
    def end_a_round(self, end, path):
        for each in self.items.where("state = 'running' LIMIT 1"):
            if end == "land":
                rows = [row for row, grant in self.door.open_for(each).items() if grant.path == path]
                self.keeper.landed(each, Intent("ref", "commit", self.items.next_round(), rows))
                self.landings.append(each.id)
                self.grants.pop((each.id, path), None)
            elif end == "fail":
                self.keeper.failed(each, "gate red: unit", "alike")
            elif end == "redo":
                self.keeper.redo(each, "conflict")
            elif end == "keep":
                self.keeper.keep(each, "stopped")
            elif end == "block":
                self.keeper.blocked(each, [path], "needs it", ())
            else:
                self.keeper.release_orphans()
            spent = self.items.get(each.id).attempts - each.attempts
            assert spent == (end == "fail" or (end == "redo" and each.redos == 3))

    @invariant()
    def the_store_agrees_with_the_model(self):
        listed = self.items.listed()
        assert sorted(each.id for each in listed if each.state == "done") == sorted(self.landings)
        assert all((each.state == "failed") == (each.attempts == 2) for each in listed)
        opened = {(each.id, path) for each in listed for path in self.door.open_paths(self.items.get(each.id))}
        assert opened == {key for key, expiry in self.grants.items() if self.now < expiry}


TestBacklog = Backlog.TestCase
TestBacklog.settings = settings(max_examples=60, stateful_step_count=40, derandomize=True, deadline=None, database=None)


def test_a_grant_that_runs_out_while_the_work_is_kept_blocks_with_no_alert(bare):
    bare.setup({"worker": EDIT}, {"fix": writer(), "ok": {"role": "gate", "after": "fix"}}, **RAILED)
    add(bare, "a")
    bare.json("grant", "a", SCHEMA)
    work(bare)
    bare.json("approve", "a")
    bare.json("grant", "a", SCHEMA, "--expires", "0.5s")
    time.sleep(0.6)
    assert (outcomes(work(bare)), item(bare, "a")["attempts"], bare.events("alert")) == ([("a", "blocked")], 0, [])


@pytest.mark.parametrize(
    ("named", "asked"),
    [("$PWD/db/./schema", [SCHEMA]), ("db/a b", ["db/a b"]), ("I need KEY=1 in pay.py", []), ("nightrail.yaml", [])],
)
def test_a_request_is_for_a_path_that_a_grant_can_open(p, named, asked):
    p.simple(f'echo "{{\\"outcome\\": \\"blocked\\", \\"path\\": \\"{named}\\", \\"reason\\": \\"r\\"}}"', **RAILED)
    add(p, "a")
    assert outcomes(work(p)) == [("a", "blocked")]
    assert [each["path"] for each in p.json("exemptions")] == asked
