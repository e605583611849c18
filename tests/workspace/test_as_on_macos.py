import sys

from nightrail.core import instructions

ACTOR = "from nightrail.workspace import launch; launch.CAN_ADOPT_ORPHANS = False; from nightrail.backlog import decisions; print(decisions._inside_a_node())"


def test_a_node_is_known_by_its_reaper_without_proc(bare):
    bare.simple(f"env -u NIGHTRAIL_NODE {sys.executable} -c '{ACTOR}' > inside")
    bare.run()
    assert (bare.read("inside"), bare.sh(sys.executable, "-c", ACTOR)) == ("True", "False\n")


def test_instructions_are_known_in_any_case_where_the_disk_ignores_it(monkeypatch):
    monkeypatch.setattr(instructions, "IGNORES_CASE", True)
    names = ("claude.md", "src/Agents.MD", ".Claude/Settings.json", "readme.md")
    assert [instructions.instructs_agents(name) for name in names] == [True, True, True, False]
