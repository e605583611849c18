"""Handing the work to a stronger agent."""

from backlog.nights import add, landed, work
from sample import spends


def ladder(p, **rails):
    agents = {
        "worker": p.agent("worker", spends(0.01) + "echo weak > code", escalate="middle"),
        "middle": p.agent("middle", spends(0.1) + "echo weak > code", escalate="strong"),
        "strong": spends(1) + "echo good > code",
    }
    p.setup(agents, checks=["! grep weak code"], rails={"stall_after": 2, **rails})


def test_each_stall_moves_up_one_agent_and_every_call_is_counted(bare):
    ladder(bare, max_iterations=9)
    result = bare.run()
    assert (result["status"], result["costUsd"]) == ("verified", 1.22)
    assert [(each["agent"], each["calls"]) for each in result["agents"]] == [
        ("worker", 2),
        ("middle", 2),
        ("strong", 1),
    ]
    assert "weak" in bare.prompt("strong")


def test_a_resumed_run_stays_with_the_stronger_agent(bare):
    ladder(bare, max_iterations=3)
    assert bare.run()["cause"] == "iterations"
    assert bare.json("resume", "--max-iterations", "9")["status"] == "verified"
    assert bare.calls("worker") == 2


def test_the_last_agent_stalls_as_any_other(bare):
    agents = {"worker": bare.agent("worker", "true", escalate="strong"), "strong": "true"}
    bare.setup(agents, checks=["false"], rails={"stall_after": 2, "max_iterations": 9})
    assert (bare.run()["cause"], bare.calls("worker", "strong")) == ("stall", (2, 2))


def test_each_failed_attempt_at_an_item_moves_up_one_agent(bare):
    ladder(bare, max_iterations=1)
    add(bare, "a")
    work(bare)
    assert (landed(bare), bare.calls("worker", "middle", "strong")) == (["a"], (1, 1, 1))


def test_a_stall_on_the_last_pass_escalates_when_the_run_is_resumed(bare):
    agents = {"worker": bare.agent("worker", "echo $n > tried", escalate="senior"), "senior": "touch done"}
    bare.setup(agents, checks=["test -e done"], rails={"max_iterations": 3})
    assert bare.run()["status"] == "halted"
    assert bare.json("resume", "--max-iterations", "4")["status"] == "verified"
    assert bare.calls("worker", "senior") == (3, 1)
