"""A runner that dies between a call's end and its record does not pay for the call again."""

import subprocess
import sys

import pytest
from backlog.nights import add, landed, work
from sample import PASS, check, review, spends, writer

DIE_AT_THE_END_OF = """
import os, sys, nightrail
from nightrail.engine.nodes import Nodes
finish = Nodes._finish
Nodes._finish = lambda self, *given: os.kill(os.getpid(), 9) if given[0].job.step.id == sys.argv[1] else finish(self, *given)
getattr(nightrail, sys.argv[2])()
"""


def die(p, node, call="run"):
    assert subprocess.run([sys.executable, "-c", DIE_AT_THE_END_OF, node, call], cwd=p.root, env=p.env).returncode == -9


def loop(p, critic=PASS, **more):
    agents = {
        "worker": spends(0.5) + "echo $n >> work; echo Did it.",
        "critic": spends(0.25) + critic,
        "other": "sleep 1",
    }
    graph = {"fix": writer(), **more, "test": check("grep -q 1 work"), "review": review(after="test")}
    p.setup(agents, graph)


@pytest.mark.parametrize("node", ["fix", "review"])
def test_a_resume_takes_the_answer(p, node):
    loop(p)
    die(p, node)
    result = p.json("resume")
    assert (result["status"], result["costUsd"], p.calls("worker", "critic")) == ("verified", 0.75, (1, 1))
    assert (p.read("work"), "Did it." in p.prompt("critic")) == ("1", True)
    assert (p.json("replay")["status"], p.calls("worker", "critic")) == ("verified", (1, 1))


def test_so_it_does_for_a_writer_in_a_worktree(p):
    loop(p, beside=writer("other"))
    die(p, "fix")
    assert (p.json("resume")["status"], p.calls("worker"), p.read("work")) == ("verified", 1, "1")


@pytest.mark.parametrize("node", ["fix", "review"])
def test_so_does_the_next_night(p, node):
    loop(p)
    add(p, "a")
    die(p, node, "work")
    work(p)
    assert (landed(p), p.calls("worker", "critic"), p.json("spend")["costUsd"]) == (["a"], (1, 1), 0.75)


def test_a_review_that_edited_the_work_is_asked_again(bare):
    loop(bare, f"[ $n = 1 ] && echo mine >> work; {PASS}")
    die(bare, "review")
    assert (bare.json("resume")["status"], bare.calls("critic"), bare.read("work")) == ("verified", 2, "1")


def test_a_review_of_what_the_user_has_since_changed_is_asked_again(p):
    loop(p)
    die(p, "review")
    p.sh("sh", "-c", "sleep .7; echo more >> work")
    assert (p.json("resume")["status"], p.calls("worker", "critic"), p.read("work")) == ("verified", (1, 2), "1\nmore")


def test_a_writer_whose_work_the_user_has_since_removed_is_called_again(p):
    p.simple("echo $n >> work", "true")
    die(p, "implement")
    p.sh("sh", "-c", "sleep .7; rm work")
    assert (p.json("resume")["files"], p.read("work")) == (["work"], "2")
