import json

from backlog.nights import message, work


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
