"""Writers side by side, in worktrees."""

import sys
import venv

from sample import PASS, check, review, until, writer

PAIR = {"x": writer("x"), "y": writer("y")}


def meeting(name, other):
    return f"touch $OUT/in-{name}; " + until(f"$OUT/in-{other}")


def test_writers_overlap_unseen_by_each_other_and_are_merged(p):
    agents = {
        me: f"touch {me}; {meeting(me, other)} ls {other} > /dev/null 2>&1 && touch leak; git status -s > $OUT/{me}"
        for me, other in ("xy", "yx")
    }
    p.setup(agents, {**PAIR, "test": check("test -f x && test -f y", ["x", "y"])})
    p.write({"mine": "uncommitted"})
    assert p.run()["files"] == ["x", "y"]
    assert (p.read("mine"), (p.out / "x").read_text()) == ("uncommitted", "?? mine\n?? x\n")


def test_edits_of_one_file_merge_and_a_conflict_runs_again_on_top(p):
    lines = "".join(f"{number}\n" for number in range(20))
    agents = {
        "x": "sed -i 's/^1$/x/' list",
        "y": "sed -i 's/^18$/y/' list",
        "z": until("$OUT/x.1") + "sleep .5; sed -i '2s/$/z/' list",
    }
    p.setup(agents, {**PAIR, "z": writer("z"), "test": check("true", ["x", "y", "z"])}, files={"list": lines})
    assert (p.run()["status"], p.calls("x", "y", "z")) == ("verified", (1, 1, 2))
    assert {"xz", "y"} <= set(p.read("list").split())


def test_checks_that_pass_apart_and_fail_together_do_not_verify(p):
    apart = "! { test -f x && test -f y; }"
    p.setup(
        {"x": "touch x", "y": "sleep .4; touch y"},
        {**PAIR, "cx": check(apart, "x"), "cy": check(apart, "y")},
        rails={"max_iterations": 1},
    )
    assert p.run()["status"] == "halted"


def test_a_branch_goes_on_while_another_writer_works(p):
    agents = {"x": "touch x", "y": until("$OUT/critic.1") + "touch y", "critic": f"test -f x && {PASS}"}
    p.setup(agents, {**PAIR, "cx": check("test -f x", "x"), "rx": review(of="x", after="cx")})
    assert (p.run()["status"], p.calls("critic")) == ("verified", 1)


def test_the_concurrency_cap_holds(bare):
    run = "mkdir $OUT/s$$; ls -d $OUT/s* | wc -l >> $OUT/counts; sleep .2; rmdir $OUT/s$$"
    bare.setup({}, {f"c{number}": check(run, []) for number in range(6)}, concurrency=2)
    assert bare.run()["status"] == "verified"
    assert max(map(int, (bare.out / "counts").read_text().split())) == 2


def test_a_worktree_is_set_up_and_given_what_is_carried(p):
    script = "cat .env data/seed made > $NIGHTRAIL_NODE"
    files = {".gitignore": ".env\ndata/\n", ".env": "env\n", "data/seed": "seed\n"}
    p.setup(
        {"x": script, "y": script},
        {**PAIR, "test": check("true", ["x", "y"])},
        files=files,
        workspace={"setup": "echo made > made", "carry": ["data/"]},
    )
    assert p.run()["files"] == ["x", "y"]
    assert p.read("y").split() == ["env", "seed", "made"]


def test_a_failed_setup_halts_before_any_call(p):
    p.setup(
        {"x": "true", "y": "true"},
        {**PAIR, "test": check("true", ["x", "y"])},
        workspace={"setup": "echo no-lock; false"},
    )
    result = p.run()
    assert (result["cause"], p.calls("x", "y")) == ("config", (0, 0))
    assert "no-lock" in result["reason"]


def test_an_editable_install_imports_the_worktrees_code(p):
    venv.create(p.root / ".venv", symlinks=True)
    packages = p.root / f".venv/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    (packages / "project.pth").write_text(f"{p.root}/src\n")
    agents = {"x": "echo 'v = 22' > src/mod.py; .venv/bin/python -c 'import mod; print(mod.v)' > seen", "y": "true"}
    p.setup(
        agents, {**PAIR, "test": check("true", ["x", "y"])}, files={".gitignore": ".venv/\n", "src/mod.py": "v = 1\n"}
    )
    assert (p.run()["files"], p.read("seen")) == (["seen", "src/mod.py"], "22")


def test_a_pooled_worktree_keeps_nothing_of_an_earlier_run(p):
    script = "ls > $OUT/listing-$NIGHTRAIL_NODE; touch junk.log"
    p.setup(
        {"x": script, "y": script},
        {**PAIR, "test": check("true", ["x", "y"])},
        files={".gitignore": "*.log\n", "old": ""},
    )
    p.run()
    (p.root / "old").unlink()
    p.run()
    assert (p.out / "listing-x").read_text() == "nightrail.yaml\n"


def test_parallel_work_replays_for_free(p):
    agents = {"x": "sleep .3; echo x >> list", "y": "echo y >> list", "z": "touch z", "critic": PASS}
    p.setup(agents, {**PAIR, "z": writer("z", after="y"), "rz": review(of="z")}, files={"list": "start\n"})
    first = p.run()
    calls = p.calls(*agents)
    assert (p.json("replay")["tree"], p.calls(*agents)) == (first["tree"], calls)
