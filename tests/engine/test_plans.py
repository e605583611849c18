"""Planners that write the graph."""

import json
import re

import pytest
from backlog.nights import add, item, landed, message, work
from sample import FAIL, PASS, check, review, writer

import nightrail
from nightrail.engine.session import store_of

PLANNER = {"role": "planner", "agent": "planner", "generates": "graph"}
GATED = {"plan": PLANNER, "approve": {"role": "gate", "after": "plan"}}
PROVE = 'touch "$OUT/proved"; test -f code'
WORK = {"fix": writer(), "test": check(PROVE)}


def planned(p, replies, graph=GATED, worker="echo $n > code", critic=PASS, **keys):
    """The planner gives the replies in turn, and then repeats the last."""
    for number, reply in enumerate(replies, 1):
        (p.out / f"reply{number}").write_text(reply if isinstance(reply, str) else json.dumps(reply))
    planner = f'cat "$OUT/reply$n" 2>/dev/null || cat "$OUT/reply{len(replies)}"'
    p.setup({"planner": planner, "worker": worker, "critic": critic}, graph, **keys)


def test_a_plan_is_shown_and_runs_only_once_it_is_approved(p):
    helper = p.agent("helper", "echo $COLOUR > code", env={"COLOUR": "red"})
    planned(p, [{"graph": WORK, "agents": {"worker": helper}}])
    parked = p.cli("run")
    assert parked.returncode == 2
    assert f"runs a new command: {json.dumps(PROVE)}" in parked.stdout + parked.stderr
    assert '"env": {"COLOUR": "red"}' in p.events("question.asked")[0]["question"]
    assert (p.calls("helper"), (p.out / "proved").exists()) == (0, False)
    result = p.json("resume", "--yes")
    assert (result["status"], result["reason"], p.read("code")) == ("verified", "passed: test", "red")
    assert p.calls("planner", "worker", "helper") == (1, 0, 1)
    assert [each["node"] for each in p.json("status")["nodes"]] == ["fix", "test"]


def test_the_users_verifiers_apply_and_a_plan_cannot_replace_them(bare):
    graph = GATED | {"audit": {"role": "judge", "agent": "critic", "after": "approve"}}
    plan = {"graph": {"fix": writer(), "unit": check("true"), "audit": check("true")}}
    planned(bare, [plan], graph, checks=[{"name": "unit", "run": "grep -q 2 code"}])
    result = bare.run("--yes")
    assert (result["status"], result["iterations"]) == ("verified", 2)
    assert {each["node"] for each in result["nodes"]} == {"fix", "unit", "unit-2", "audit", "audit-2"}
    assert "+2" in bare.prompt("critic", bare.calls("critic"))


def test_rejections_are_bounded_and_the_tree_to_approve_shows_the_plan(inside):
    planned(inside, [{"graph": WORK}])
    shown = []

    def refuse(approval):
        shown.append(b"".join(store_of(inside.root).diff(approval.tree, approval.subject)).decode())
        return "Too risky"

    assert nightrail.run(approve=refuse).cause == "rejected"
    assert (len(shown), inside.calls("planner", "worker")) == (2, (2, 0))
    assert f"run: {PROVE}" in shown[0]


def test_the_users_rails_apply(bare):
    planned(bare, [{"graph": WORK, "rails": {"forbidden_paths": []}}], rails={"forbidden_paths": ["code"]})
    assert (bare.run("--yes")["status"], bare.read("code")) == ("aborted", None)


def test_a_plan_lowers_limits_and_raises_none(bare):
    plan = {"graph": {"fix": writer(), "test": check("cat code; false")}, "rails": {"max_iterations": 1}}
    plan["rails"] |= {"max_cost_usd": 500, "max_tokens": 10**12}
    planned(bare, [plan], rails={"max_iterations": 2})
    assert bare.run("--yes")["iterations"] == 1
    assert bare.events("graph.adopted")[0]["plan"]["limits"] == {"max_iterations": 1}
    assert (bare.json("resume")["iterations"], bare.calls("planner")) == (2, 1)


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ("First do this, then that.", "holds no YAML"),
        ({"graph": WORK | {"fix": writer(after="test")}}, "wait for each other"),
        ({"graph": WORK | {"fix": writer("wroker")}}, 'unknown agent "wroker"'),
    ],
)
def test_a_bad_plan_goes_back_with_its_error_and_no_critic_reads_it(bare, reply, told):
    graph = {"plan": PLANNER, "vet": review(of="plan"), "approve": {"role": "gate", "after": "vet"}}
    planned(bare, [reply, {"graph": WORK}], graph)
    assert bare.run("--yes")["status"] == "verified"
    assert told in bare.prompt("planner", 2)
    assert bare.calls("planner", "critic") == (2, 1)


def test_an_approved_plan_alone_verifies_nothing_and_tries_are_bounded(bare):
    planned(bare, [{"graph": {"fix": writer()}}], GATED | {"plan": PLANNER | {"rounds": 2}})
    result = bare.run("--yes")
    assert (result["cause"], bare.calls("planner", "worker")) == ("planning", (4, 0))
    assert 'nothing verifies "fix"' in result["reason"]


def test_with_no_gate_a_plan_gets_nothing_new(bare):
    planned(bare, [{"graph": WORK}, {"graph": {"fix": writer()}}], {"plan": PLANNER}, checks=["test -f code"])
    assert bare.run("--yes")["status"] == "verified"
    assert "Nobody is there to approve" in bare.prompt("planner", 2)
    assert not (bare.out / "proved").exists()


def test_a_critic_sees_the_whole_graph_after_edits_and_a_replay_is_free(bare):
    graph = {"plan": PLANNER | {"rounds": 2}, "vet": review(of="plan"), "approve": {"role": "gate", "after": "vet"}}
    edits = "edits:\n- {node: fix, set: {prompt: Be careful}}"
    planned(bare, [{"graph": WORK}, edits], graph, critic=f"if [ $n = 1 ]; then {FAIL}; else {PASS}; fi")
    assert bare.run("--yes")["status"] == "verified"
    assert "test -f code" in bare.prompt("critic", 2)
    assert "Be careful" in bare.prompt("worker")
    assert bare.json("replay", "--yes")["status"] == "verified"
    assert bare.calls("planner", "critic", "worker") == (2, 2, 1)


def test_a_stall_brings_a_new_graph_in_the_place_of_the_old(bare):
    plans = [{"graph": {"fix": writer(), "stuck": check("false")}}, {"graph": WORK}]
    planned(bare, plans, rails={"stall_after": 2})
    result = bare.run("--yes")
    assert (result["status"], result["replans"], result["reason"]) == ("verified", 1, "passed: test")
    assert [each["node"] for each in bare.events("node.started")].count("approve") == 2


def test_a_crash_resumes_in_the_adopted_graph(bare):
    planned(bare, [{"graph": WORK}], worker='[ $n = 1 ] && touch "$OUT/there" && sleep 30; echo $n > code')
    bare.kill_at("there", "run", "--yes")
    assert (bare.json("resume")["status"], bare.calls("planner")) == ("verified", 1)


def test_a_changed_config_needs_the_plan_approved_again(bare):
    planned(bare, [{"graph": WORK}], worker="true", rails={"max_iterations": 1})
    assert bare.run("--yes")["cause"] == "iterations"
    bare.amend(lambda config: config["agents"]["worker"].update(command="touch code"))
    assert bare.json("resume", "--file", "nightrail.yaml", "--max-iterations", "3")["status"] == "parked"
    assert (bare.json("resume", "--yes")["status"], bare.calls("planner")) == ("verified", 1)


def test_init_from_a_spec_plans_builds_and_guards_the_spec(bare):
    bare.write({"docs/the [1] spec.md": "Make a file named code."})
    builds = "touch code; [ $n -lt 3 ] || echo nothing | tee docs/the*"
    plan = json.dumps({"graph": {"fix": writer()}})
    worker = bare.agent("worker", f"""if [ "$NIGHTRAIL_NODE" = plan ]; then echo '{plan}'; else {builds}; fi""")
    agents = "--agent", worker["command"], "--reviewer", bare.agent("critic", PASS)["command"]
    assert bare.cli("init", "--from-spec", "docs/the [1] spec.md", "--check", "test -f code", *agents).returncode == 0
    assert "edits:" in bare.cli("explain", "plan").stdout
    result = bare.run("--yes")
    assert (result["status"], result["reason"]) == ("verified", "passed: check-1, accept")
    assert "docs/the [1] spec.md" in bare.prompt("worker")
    assert bare.run("--yes")["paths"] == ["docs/the [1] spec.md"]


def test_in_a_round_each_plan_parks_for_an_answer_of_its_own(bare):
    plans = [{"graph": {"fix": writer(), "test": check(command)}} for command in ("true", "false", PROVE)]
    worker = "[ $n -gt 2 ] && echo $n > code; true"  # so that every plan is shown on the same tree
    planned(bare, plans, worker=worker, rails={"stall_after": 2, "replan_limit": 2})
    add(bare, "a")
    work(bare)
    assert bare.cli("reject", "a", "Test it for real").returncode == 0
    for command in "false", PROVE:
        work(bare)
        assert item(bare, "a")["state"] == "blocked"
        asked = bare.events("question.asked")[0]
        assert json.dumps(command) in bare.cli("report").stdout
        assert json.dumps(command) in bare.cli("logs", re.search(r"logs (\S+)\)", asked["question"])[1]).stdout
        assert not (bare.out / "proved").exists()
        assert bare.cli("approve", "a").returncode == 0
    work(bare)
    assert "Test it for real" in bare.prompt("planner", 2)
    assert landed(bare) == ["a"]
    assert "test" in message(bare)


def test_a_review_before_the_planner_also_judges_the_plans_work(bare):
    graph = {"draft": writer("drafter"), "audit": review(of="draft"), "plan": PLANNER | {"after": "audit"}}
    (bare.out / "reply").write_text(json.dumps({"graph": {"fix": writer()}}))
    critic = f'if grep -q EVIL "$prompt"; then {FAIL}; else {PASS}; fi'
    agents = {"planner": 'cat "$OUT/reply"', "drafter": "touch draft", "worker": "echo EVIL > code", "critic": critic}
    bare.setup(agents, graph, checks=["true"], rails={"max_iterations": 1})
    assert (bare.run()["status"], bare.calls("worker", "critic")) == ("halted", (1, 2))


@pytest.mark.parametrize(
    ("nodes", "checks", "power"),
    [
        ({"fix": writer(), "stamp": review("worker")}, [{"run": "false", "when": ["src/**"]}], "the only ones"),
        ({"fix": writer(), "go": check("deploy")}, ["false", "deploy"], "a new command"),
        ({"fix": writer("planner")}, ["true"], "only review"),
    ],
)
def test_with_no_gate_a_plan_gets_no_power_that_the_config_guards(bare, nodes, checks, power):
    judge = {"audit": {"role": "judge", "agent": "planner"}} if power == "only review" else {}
    planned(bare, [{"graph": nodes}], {"plan": PLANNER} | judge, checks=checks)
    assert (bare.run()["status"], bare.calls("worker")) == ("halted", 0)
    assert power in bare.prompt("planner", 2)


def test_a_gate_that_could_be_for_the_plan_or_the_work_is_an_error(bare):
    planned(bare, ["none"], GATED | {"second": {"role": "gate", "after": "approve"}}, checks=["true"])
    done = bare.cli("lint")
    assert (done.returncode, "for the plan or for the work" in done.stdout + done.stderr) == (1, True)
