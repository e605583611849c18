import json

from backlog.nights import message, work
from sample import FAIL, check, review, writer


def test_an_items_own_loopfile_must_also_pass_the_projects_checks(bare):
    own = {"agents": {"worker": bare.agent("other", "[ $n = 1 ] && touch bad; touch new")}, "checks": ["true"]}
    bare.simple("true", "test ! -e bad", files={"own.yaml": json.dumps(own)})
    bare.json("add", "Task", "--file", "own.yaml")
    first, second = work(bare)["rounds"]
    assert first["reason"].startswith("gate red: project:unit")
    assert second["outcome"] == "committed"
    assert "project:unit ok" in message(bare)


def test_it_need_not_mend_a_check_that_was_red_already(bare):
    own = {"agents": {"worker": bare.agent("other", "touch new")}, "checks": ["true"]}
    bare.simple("true", "test -e goal", files={"own.yaml": json.dumps(own)})
    bare.json("add", "Task", "--file", "own.yaml")
    assert work(bare)["rounds"][0]["outcome"] == "committed"


def test_the_projects_checks_do_not_outvote_its_review(bare):
    agents = {"worker": bare.agent("other", "touch new"), "critic": bare.agent("critic", FAIL)}
    graph = {"fix": writer(), "own": check("test -e new"), "look": review()}
    own = {"agents": agents, "graph": graph, "verdict": {"policy": {"quorum": 2}}}
    bare.simple("true", files={"own.yaml": json.dumps(own)}, backlog={"max_attempts": 1})
    bare.json("add", "Task", "--file", "own.yaml")
    assert work(bare)["rounds"][0]["reason"].startswith("gate red: look")
