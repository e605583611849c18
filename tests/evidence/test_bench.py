"""`bench` and `route`."""

import json
import os
import pty
import signal
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample import NIGHTRAIL, PASS, Sample, spends, until, wait_for

import nightrail
from nightrail.core.comparison import Allowance, rate_interval, spread

SOLVE = "touch solved"
BENCH = "name: trial\ntask: Solve it.\nrepeat: {repeat}\nconfigs:\n"


def bench_of(p, repeat, keys=(), **workers):
    for name, script in workers.items():
        config = {"goal": "Go.", "agents": {"worker": p.agent(name, script)}, "checks": ["test -e solved"]}
        p.write({f"loops/{name}.yaml": json.dumps(config | {"rails": {"max_iterations": 2}} | dict(keys))})
    entries = "".join(f"  - {{id: {name}, loopfile: {name}.yaml}}\n" for name in workers)
    p.write({"loops/bench.yaml": "\ufeff" + (BENCH.format(repeat=repeat) + entries).replace("\n", "\r\n")})
    return "loops/bench.yaml"


def test_each_run_starts_from_the_same_tree_and_the_checkout_is_left_alone(p):
    p.write({".gitignore": "litter\n"})
    p.commit()
    fresh = "test -e uncommitted && ! test -e solved && ! test -e litter || exit 1; touch litter; "
    file = bench_of(p, 2, steady=spends(0.5) + fresh + SOLVE, erratic=spends(0.1) + f"[ $n != 1 ] || {SOLVE}")
    p.write({"uncommitted": ""})
    before = p.git("status", "--porcelain", "--ignored", "-uall")

    done = p.cli("bench", file, "--json")

    found = json.loads(done.stdout)
    steady, erratic = found["configs"]
    assert done.returncode == 0 and (steady["passRate"], erratic["passRate"]) == (1, 0.5)
    assert (erratic["iterations"]["min"], erratic["iterations"]["max"], erratic["costUsd"]["mean"]) == (1, 2, 0.15)
    assert "1 of 2" in done.stderr and "$0.15 ($0.10 to $0.20)" in done.stderr
    assert found["spentUsd"] == p.json("spend")["costUsd"] == 1.3
    assert p.git("status", "--porcelain", "--ignored", "-uall") == before


def test_a_runs_work_can_be_replayed_into_the_folder_but_not_resumed_or_undone(inside):
    run_id = nightrail.bench(bench_of(inside, 1, a=SOLVE)).configs[0].runs[0].run_id
    for operation in (nightrail.resume, nightrail.undo):
        with pytest.raises(nightrail.NightrailError, match="left this folder alone"):
            operation(run_id)
    assert "left this folder alone" in inside.cli("undo", run_id).stderr
    assert nightrail.replay(run_id).files == ("solved",) and inside.calls("a") == 1


def test_a_loop_that_only_talks_can_pass_in_a_folder_that_is_no_repository(tmp_path):
    p = Sample(tmp_path, False, git=False)
    found = p.json("bench", bench_of(p, 1, {"checks": ["true"]}, a="echo An essay."))
    assert found["configs"][0]["passed"] == 1


def test_a_login_fault_is_no_failure_and_an_unknown_price_is_not_zero(inside):
    unpriced = 'echo \'{"inputTokens": 7}\' > "$NIGHTRAIL_USAGE"; ' + SOLVE
    done = inside.cli("bench", bench_of(inside, 2, out="echo 'Not logged in' >&2; exit 1", odd=unpriced), "--json")
    out, odd = json.loads(done.stdout)["configs"]
    assert done.returncode == 2 and inside.calls("out", "odd") == (1, 2)
    assert out["passRate"] is None and "login" in out["cutShort"]
    assert odd["costUsd"] is None and "unknown cost for 14 tokens" in done.stderr


def test_one_configs_hidden_tests_are_hidden_from_all(jailed):
    jailed.write({"secret/answer": "42"})
    file = bench_of(jailed, 1, nosy=f"! cat secret/answer || {SOLVE}", strict=SOLVE)
    config = json.loads(jailed.read("loops/strict.yaml")) | {
        "checks": [{"run": "cat secret/answer", "hidden": "secret"}]
    }
    jailed.write({"loops/strict.yaml": json.dumps(config)})
    assert [each["passed"] for each in jailed.json("bench", file)["configs"]] == [0, 1]


def test_a_signal_ends_it_with_what_was_measured(bare):
    process = bare.start("bench", bench_of(bare, 3, a=SOLVE, b=f'touch "$OUT/waiting"; {until("never")}'))
    wait_for((bare.out / "waiting").exists)
    process.send_signal(signal.SIGTERM)
    output = process.stdout.read()
    assert process.wait() == 128 + signal.SIGTERM and "1 of 1" in output and bare.calls("a", "b") == (1, 1)
    assert not list(bare.home.glob(".nightrail/workspaces/*/trials/*"))


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("repeat:", "repaet:", 'bench.yaml:3: unknown key "repaet". Did you mean "repeat"?'),
        ("repeat: 1", "repeat: 0", "bench.yaml:3: repeat must be a whole number"),
        ("id: b", "id: a", 'bench.yaml:6: the id "a" is used twice'),
        ("id: b", "id: b, weight: 2", 'bench.yaml:6: unknown key "weight"'),
        ("b.yaml", "c.yaml", 'bench.yaml:6: there is no loopfile "c.yaml"'),
        ("b.yaml", "bench.yaml", 'bench.yaml:2: unknown key "task"'),
    ],
)
def test_a_bad_file_is_refused_before_any_call(inside, old, new, error):
    file = bench_of(inside, 1, a=SOLVE, b=SOLVE)
    inside.write({file: inside.read(file).replace(old, new)})
    with pytest.raises(nightrail.ConfigError) as raised:
        nightrail.bench(file)
    assert error in str(raised.value) and inside.calls("a") == 0


def routed(p, **others):
    p.setup(
        {"worker": spends(0.4) + SOLVE, "prover": PASS, **others},
        checks=["test -e solved"],
        rails={"max_iterations": 1},
    )
    return [word for name in others for word in ("--agent", name)]


def test_route_ranks_by_pass_rate_and_then_by_cost(bare):
    agents = routed(bare, lazy=spends(0.01), thrifty=spends(0.1) + SOLVE)
    done = bare.cli("route", *agents, "--yes", "--json")
    found = json.loads(done.stdout)
    assert [each["id"] for each in found["configs"]] == ["thrifty", "as configured", "lazy"]
    assert done.returncode == 0 and "Best: nightrail run --agent thrifty" in done.stderr
    assert bare.calls("prover") == 2 and bare.git("status", "--porcelain") == ""


def test_route_stays_within_its_budget_though_agents_ignore_their_share(inside):
    inside.setup({name: spends(1) for name in ("worker", "b", "c", "d")}, checks=["false"])
    found = nightrail.route(agents=["b", "c", "d"], max_cost_usd=2.5)
    assert (found.spent_usd, found.best, inside.calls("worker", "b", "c", "d")) == (2, None, (1, 1, 0, 0))


def test_route_spends_nothing_until_it_is_told_to(bare):
    agents = routed(bare, other=SOLVE)
    done = bare.cli("route", *agents)
    assert done.returncode == 1 and "--yes" in done.stderr
    assert bare.cli("route", *agents, "--yes", "--max-cost-usd", "nan").returncode == 1
    for answer, code, calls in ((b"\n", 1, 0), (b"y\n", 0, 1)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        argv = [*NIGHTRAIL, "route", *agents]
        asked = subprocess.run(argv, cwd=bare.root, env=bare.env, stdin=theirs, capture_output=True, timeout=120)
        os.close(ours), os.close(theirs)
        assert (asked.returncode, bare.calls("other")) == (code, calls) and b"$5.00" in asked.stderr


def test_each_installed_tool_is_tried_before_a_second_model(inside, monkeypatch):
    from nightrail.sdk.mixes import mixes_of

    inside.setup({"worker": {"adapter": "claude-code", "model": "sonnet"}}, checks=["true"])
    monkeypatch.setenv("PATH", str(inside.out))
    with pytest.raises(nightrail.ConfigError, match="no other agent"):
        mixes_of(None, (), None)
    for program in ("claude", "codex"):
        (inside.out / program).touch(0o755)
    assert list(mixes_of(None, (), 3)) == ["as configured", "codex", "claude-code:haiku"]


@given(st.floats(0.01, 50), st.floats(0.01, 3), st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_once_a_call_has_overshot_a_share_its_like_cannot_pass_the_budget(budget, price, appetites):
    allowance, total, warned = Allowance(budget), 0.0, False
    for done, calls in enumerate(appetites):
        if not (cap := allowance.share(len(appetites) - done)):
            break
        spent = 0.0
        for _ in range(calls):
            spent += price if spent < cap else 0
        total += spent
        assert total <= budget + 1e-6 + (0 if warned else price)
        allowance.settle(cap, spent, price)
        warned = warned or spent > cap + 1e-6


def test_figures_agree_with_the_textbook():
    found = spread([9, 2, 4, 4, 4, 5, 5, 7])
    assert (found.mean, found.median, found.p90, round(found.stdev, 3)) == (5, 4.5, 9, 2.138)
    assert spread(range(1, 11)).p90 == 9 and spread([3]).stdev is None
    assert (rate_interval(5, 5), rate_interval(5, 10)) == ((0.5655, 1), (0.2366, 0.7634))
