from backlog.nights import add
from sample import spends


def test_dropping_the_item_of_a_killed_round_loses_neither_its_work_nor_its_spend(bare):
    bare.simple(spends(1.5) + 'echo precious > new; touch "$OUT/half"; sleep 30')
    add(bare, "a")
    bare.kill_at("half", "work")
    bare.json("drop", "a")
    bare.json("work")
    assert "precious" in bare.cli("diff", "--", "-r1").stdout
    assert bare.json("spend")["costUsd"] == 1.5
