from backlog.nights import add, item, landed, work


def test_what_a_check_rewrites_is_not_the_work_of_an_idle_agent(bare):
    bare.simple('[ "$NIGHTRAIL_ITEM" = idle ] || touch new', "echo tidy > lock", files={"lock": "untidy"})
    add(bare, "idle", "busy")
    work(bare, "--jobs", "2")
    assert landed(bare) == ["busy"]
    assert item(bare, "idle")["lastFailure"].startswith("gate red: empty diff")
