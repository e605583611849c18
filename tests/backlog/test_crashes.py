"""A night that is killed at any moment loses no item, lands none twice, and opens no grant twice."""

import os
import random
import subprocess
import sys
import time

import pytest
from backlog.nights import BRANCH, OWN_FILE, RAILED, SCHEMA, add, item, landed, outcomes, work
from sample import PASS, Sample
from workspace.jailed import need_sandbox

KILLS, SHARDS = int(os.environ.get("KILLS", "60")), 4

DIE_AS_THE_BRANCH_MOVES = """
import os, sys, nightrail
from nightrail.backlog.branch import Branch
move = Branch.move
def move_and_die(*args):
    if sys.argv[1] == "after":
        move(*args)
    os.kill(os.getpid(), 9)
Branch.move = move_and_die
nightrail.work()
"""


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_as_the_branch_moves_lands_the_item_once_and_spends_the_grant(p, moment):
    p.simple(f"echo column >> {SCHEMA}", **RAILED)
    add(p, "a")
    p.json("grant", "a", SCHEMA)
    subprocess.run([sys.executable, "-c", DIE_AS_THE_BRANCH_MOVES, moment], cwd=p.root, env=p.env)
    assert item(p, "a")["state"] == ("done" if moment == "after" else "ready")
    work(p)
    assert (landed(p), p.calls("worker"), bool(p.json("exemptions")[0]["usedInRound"])) == (["a"], 1, True)


def test_a_killed_round_pays_for_no_finished_call_again(p):
    p.setup(
        {"worker": OWN_FILE, "prover": f"[ $n = 1 ] && {{ touch $OUT/in; sleep 30; }}; {PASS}"},
        checks=[{"run": "true"}],
    )
    add(p, "a")
    p.kill_at("in", "work")
    assert (outcomes(work(p)), p.calls("worker")) == ([("a", "committed")], 1)


def test_a_crash_does_not_launder_a_forbidden_edit(p):
    p.simple(f"[ $n = 1 ] && {{ echo x >> {SCHEMA}; touch $OUT/in; sleep 30; }}; {OWN_FILE}", **RAILED)
    add(p, "a")
    p.kill_at("in", "work")
    result = work(p)
    assert [each.get("abortCode") for each in result["rounds"]] == [92, None]
    assert ([each["code"] for each in p.events("alert", result["journal"])], p.git("show", f"{BRANCH}:{SCHEMA}")) == (
        ["gate-abort"],
        "mine\n",
    )


@pytest.mark.parametrize("seed", range(SHARDS))
def test_kills_at_random_moments(tmp_path, seed):
    chance, sandboxed, kills, projects = random.Random(seed), seed % 2 == 0, 0, 0
    if sandboxed:
        need_sandbox()
    while kills < KILLS // SHARDS:
        projects += 1
        p, names = Sample(tmp_path / str(projects), sandboxed), [f"i{number}" for number in range(8)]
        worker = f'{OWN_FILE}; grep -q Granted "$prompt" && echo x > db/$NIGHTRAIL_ITEM; true'
        p.simple(worker, "sleep .02", backlog={"max_attempts": 1}, **RAILED)
        p.write({"todo.md": "".join(f"- [ ] {name}\n" for name in names)})
        p.json("import", "todo.md")
        for name in names[::3]:
            p.json("grant", name, f"db/{name}")
        began = time.monotonic()
        p.start("items").communicate()
        start_up = time.monotonic() - began  # so that the moments suit the machine's speed
        for attempt in range(1, 1000):
            night = p.start("work")
            try:
                output = night.communicate(timeout=start_up * chance.uniform(1, 6 + attempt / 2))[0]
                break
            except subprocess.TimeoutExpired:
                night.kill()
                night.communicate()
                kills += 1
        assert (night.returncode, sorted(landed(p))) == (0, names), output
        log = p.git("log", "--format=%B", BRANCH).splitlines()
        assert sorted(line.split()[1] for line in log if line.startswith("Exempt:")) == [
            f"db/{name}" for name in names[::3]
        ]
        assert [bool(each["usedInRound"]) for each in p.json("exemptions")] == [True] * 3
        assert p.git("diff", "--name-only", "main", BRANCH).split() == [*(f"db/{name}" for name in names[::3]), *names]
        p.git("fsck", "--strict")
