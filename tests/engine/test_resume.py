"""Crashes, resume, replay and undo."""

import os
import signal
import subprocess
import sys
import time

import pytest
from sample import FAIL, PASS, Sample, check, review, spends, wait_for, writer

DIE_AFTER = """
import os, sys, nightrail
nightrail.run(approve=lambda _: True, on_event=lambda event: event.seq == int(sys.argv[1]) and os.kill(os.getpid(), 9))
"""


def rich_loop(p):
    agents = {
        "planner": spends(0.01) + "echo the plan",
        "worker": spends(0.1) + "echo messy-$NIGHTRAIL_ITERATION > code",
        "critic": spends(0.2) + PASS,
    }
    graph = {
        "plan": {"role": "planner", "agent": "planner"},
        "fix": writer(after="plan"),
        "format": check("sed -i s/messy/tidy/ code; touch built"),
        "test": check("cat built code; grep -q tidy-2 code", "format"),
        "review": review(after="test"),
        "ok": {"role": "gate", "after": "review"},
    }
    p.setup(agents, graph)


def aborting_loop(p):
    p.simple("echo x > app; echo y >> db/schema", files={"db/schema": "mine\n"}, rails={"forbidden_paths": ["db/"]})


def parallel_loop(p):
    agents = {
        "x": "grep -q x list || echo x >> list",
        "y": "sleep .2; grep -q y list || echo y >> list",
        "critic": PASS,
    }
    graph = {
        "x": writer("x"),
        "y": writer("y"),
        "test": check("true", ["x", "y"]),
        "review": review(of="y", after="test"),
    }
    p.setup(agents, graph, files={"list": "start\n"})


@pytest.mark.parametrize("make", [rich_loop, aborting_loop, parallel_loop])
def test_a_kill_after_any_event_resumes_to_the_same_result(p, tmp_path, make):
    def outcome(sample, result):
        files = {
            path.name: sorted(path.read_text().splitlines())  # writers that overlap may end in either order
            for path in sample.root.rglob("*")
            if path.is_file() and ".git" not in path.parts
        }
        finished = [
            (each["node"], each["iteration"])
            for each in sample.events("node.ended")
            if "call" in each and "void" not in each
        ]
        return result["status"], result["iterations"], files, sorted(finished)

    make(p)
    expected = outcome(p, p.run("--yes"))
    last = p.events("run.ended")[0]["seq"]
    for seq in range(1 + p.sandboxed, last, 2):  # the two modes share the events
        sample = Sample(tmp_path / str(seq), p.sandboxed)
        make(sample)
        died = subprocess.run([sys.executable, "-c", DIE_AFTER, str(seq)], cwd=sample.root, env=sample.env)
        if died.returncode == 0:
            continue  # this run had fewer events
        assert outcome(sample, sample.json("resume", "--yes")) == expected, f"killed after event {seq}"
        names = list({path.stem for path in sample.out.glob("*.sh")})
        assert sum(sample.calls(name) for name in names) <= sum(p.calls(name) for name in names) + 2


def test_a_killed_run_is_interrupted_and_holds_no_lock(p):
    p.simple("[ $n = 1 ] && { echo half > code; touch $OUT/in; sleep 30; }; cat code > seen")
    process = p.start("run")
    wait_for((p.out / "in").exists)
    assert p.json("status")["status"] == "running"
    assert "another run" in p.cli("resume").stderr
    process.kill()
    process.wait()
    assert p.json("status")["status"] == "interrupted"
    assert (p.json("resume")["files"], p.read("seen")) == (["code", "seen"], "half")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_cleanly_with_its_work_kept(p, number):
    p.simple("touch code; [ $n = 2 ] || { touch $OUT/in; sleep 30; }")
    process = p.start("run")
    wait_for((p.out / "in").exists)
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert p.json("status")["files"] == ["code"]
    assert p.json("resume")["status"] == "verified"


def test_a_crash_does_not_launder_a_forbidden_edit(p):
    files = {"db/schema": "mine\n", ".env": "mine\n", ".gitignore": ".env\n"}
    p.simple(
        "echo x > db/schema; echo x > .env; touch $OUT/in; sleep 30",
        files=files,
        rails={"forbidden_paths": ["db/", ".env"]},
    )
    p.kill_at("in")
    assert p.json("resume")["paths"] == [".env", "db/schema"]
    assert (p.read("db/schema"), p.read(".env")) == ("mine", "mine")


def test_nor_does_a_stash_launder_a_killed_agents_edit_of_a_test(p):
    worker = "[ $n = 1 ] && { echo true > tests/t.sh; touch $OUT/in; sleep 30; }; true"
    p.simple(worker, "sh tests/t.sh", files={"tests/t.sh": "false\n"}, protect="tests")
    p.kill_at("in")
    p.sh("sh", "-c", "sleep .7; git stash -q; git stash pop -q")
    assert (p.json("resume")["status"], p.read("tests/t.sh")) == ("halted", "false")


def test_after_a_crash_a_reviewers_edit_goes_and_the_users_stays(p):
    critic = f"[ $n = 1 ] && {{ (echo bad > code) 2>/dev/null; touch $OUT/in; sleep 30; }}; {PASS}"
    p.setup({"worker": "echo good > code", "critic": critic}, {"fix": writer(), "review": review()})
    p.kill_at("in")
    time.sleep(1)
    p.write({"notes": "mine"})
    assert (p.json("resume")["files"], p.read("code"), p.read("notes")) == (["code"], "good", "mine")


def test_what_the_user_mends_during_a_halt_is_theirs_and_is_checked_for_free(p):
    p.simple("touch code", run="grep -q mended db/schema", files={"db/schema": ""}, rails={"forbidden_paths": ["db/"]})
    assert p.run()["status"] == "halted"
    p.write({"db/schema": "mended"})
    result = p.json("resume")
    assert (result["status"], result["files"], p.calls("worker")) == ("verified", ["code"], 1)
    assert (p.json("undo")["paths"], p.read("db/schema")) == (["code"], "mended")


def test_resume_keeps_the_definition_and_the_journal_keeps_no_secret(bare):
    worker = bare.agent("worker", "echo $TOKEN > $OUT/token; echo $n > code", env={"TOKEN": "hunter2"})
    bare.simple(worker, run="grep -q 2 code")
    bare.run()
    (bare.out / "token").unlink()
    bare.amend(lambda config: config.update(checks=[{"run": "false"}]))
    assert bare.json("resume", "--max-iterations", "2")["status"] == "verified"
    assert (bare.out / "token").read_text() == "hunter2\n"
    assert "hunter2" not in bare.journal.read_text()


def test_a_verified_run_that_was_since_broken_does_not_resume_as_verified(bare):
    bare.simple("echo good > code", run="grep -q good code")
    bare.run()
    bare.write({"code": "bad"})
    assert bare.json("resume")["status"] == "halted"


@pytest.mark.parametrize("tail", [b'{"type":"node.st', b"\0" * 300, b'{"seq\0\0\0\n\0\0'], ids=["torn", "nul", "both"])
def test_a_damaged_tail_resumes_with_the_next_event_intact(bare, tail):
    bare.simple("[ $n = 2 ] || { touch $OUT/in; sleep 30; }")
    bare.kill_at("in")
    with bare.journal.open("ab") as journal:
        journal.write(tail)
    assert bare.json("resume")["status"] == "verified"
    assert len(bare.events("run.resumed")) == 1


def test_a_damaged_line_in_the_middle_is_named(bare):
    bare.simple("true")
    bare.run()
    lines = bare.journal.read_text().splitlines(keepends=True)
    bare.journal.write_text("".join([*lines[:2], "oops\n", *lines[3:]]))
    for command in ("status", "resume"):
        done = bare.cli(command)
        assert (done.returncode, "journal.jsonl:3: the journal is damaged" in done.stderr) == (1, True)


def test_a_full_disk_is_a_clear_error_and_loses_nothing(jailed):
    jailed.simple("echo work > code; [ $n = 1 ] && head -c 300000 /dev/zero | tr '\\0' x; true")
    state = jailed.home / ".nightrail"
    (state / "runs").mkdir(parents=True)
    script = f"""mount -t tmpfs -o size=200k none {state}/runs && {sys.executable} -m nightrail run; echo code $?
    mount -o remount,size=9m {state}/runs && {sys.executable} -m nightrail resume"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=jailed.root, env=jailed.env, capture_output=True, text=True
    )
    assert "No space left on device" in done.stderr + done.stdout and "Traceback" not in done.stderr
    assert (done.returncode, jailed.read("code")) == (0, "work")


def test_no_timeout_fires_for_time_asleep(bare):
    graph = {"fix": writer(timeout_ms=4000), "test": check("true")}
    bare.setup(
        {"worker": "touch $OUT/in; until [ -e $OUT/woke ]; do sleep .1; done"},
        graph,
        rails={"max_iterations": 1, "max_wall_minutes": 0.08},
    )
    process = bare.start("run")
    wait_for((bare.out / "in").exists)
    os.kill(process.pid, signal.SIGSTOP)
    time.sleep(5.5)
    os.kill(process.pid, signal.SIGCONT)
    time.sleep(0.3)
    (bare.out / "woke").touch()
    assert process.wait() == 0


def test_many_passes_replay_for_free_whatever_their_timings(p):
    graph = {"fix": writer(), "test": check("date +%N; [ $(wc -l < code) -ge 2 ]"), "review": review(after="test")}
    p.setup(
        {"worker": spends(0.1) + "echo $n >> code", "critic": f"if [ $n = 1 ]; then {FAIL}; else {PASS}; fi"}, graph
    )
    first = p.run()
    p.amend(lambda config: config["rails"].update(max_cost_usd=7))
    again = p.json("replay")
    assert (again["status"], again["iterations"], again["costUsd"]) == ("verified", first["iterations"], 0)
    assert (p.calls("worker", "critic"), p.read("code").split()) == ((3, 2), ["1", "2", "3"])
    assert '"max_cost_usd": 7' in p.read("nightrail.yaml")


def test_replay_after_the_user_moved_on_starts_from_their_work(bare):
    bare.simple("echo $n >> code")
    bare.run()
    bare.write({"notes": "mine"})
    assert (bare.json("replay")["status"], bare.read("notes"), bare.read("code").split()) == (
        "verified",
        "mine",
        ["1", "2"],
    )


def test_replay_keeps_the_command_lines_goal_and_check(bare):
    agent = bare.agent("worker", "touch code")["command"]
    bare.run("--goal", "Make it.", "--check", "test -f code", "--agent", agent)
    assert (bare.json("replay")["status"], bare.calls("worker")) == ("verified", 1)


def test_undo_leaves_later_work_and_refuses_a_conflict(bare):
    lines = "".join(f"{number}\n" for number in range(20))
    bare.simple("sed -i 's/^1$/agent/' list; touch new", files={"list": lines})
    bare.run()
    bare.write({"list": lines.replace("1\n", "clash\n", 1)})
    refused = bare.cli("undo")
    assert (refused.returncode, "list" in refused.stderr, bare.read("new")) == (1, True, "")
    bare.write({"list": lines.replace("1\n", "agent\n", 1) + "mine\n"})
    assert bare.cli("undo").returncode == 0
    assert (bare.read("list"), bare.read("new")) == (lines + "mine", None)


def test_snapshots_outlive_the_users_history(bare):
    bare.simple("rm f1", files={f"f{number}": f"text {number}" for number in range(1000)})
    bare.run()
    bare.sh("sh", "-c", "rm -rf .git && git init -q")
    assert (bare.cli("undo").returncode, bare.read("f1")) == (0, "text 1")


@pytest.mark.parametrize("change", ["agent", "node"])
def test_a_redefined_node_loses_its_verdict(bare, change):
    bare.setup(
        {"worker": "touch code", "critic": PASS},
        {"fix": writer(), "review": review(), "ok": {"role": "gate", "after": "review"}},
        rails={"max_iterations": 1},
    )
    bare.run()
    strict = bare.agent("strict", FAIL)
    bare.amend(
        lambda config: (
            config["agents"].update(critic=strict)
            if change == "agent"
            else config["graph"].update(review=check("false"))
        )
    )
    assert (bare.json("resume", "--file", "nightrail.yaml", "--yes")["status"], bare.calls("worker")) == ("halted", 1)


def test_a_new_goal_gets_no_pass_beyond_the_cap(bare):
    bare.simple("true", run="false")
    bare.run()
    assert (bare.json("resume", "--goal", "Another.")["cause"], bare.calls("worker")) == ("iterations", 1)


def test_a_writer_cut_off_in_a_worktree_keeps_what_it_had_done(p):
    graph = {"x": writer("x"), "y": writer("y"), "test": check("true", ["x", "y"])}
    p.setup({"x": "[ $n = 2 ] || { touch half $OUT/in; sleep 30; }", "y": "true"}, graph)
    p.kill_at("in")
    assert p.json("resume")["files"] == ["half"]


def test_a_new_run_does_not_adopt_a_killed_runs_forbidden_edits_and_undo_mends_them(p):
    files = {"db/schema": "mine", ".env": "mine", ".gitignore": ".env"}
    p.simple(
        "[ $n = 2 ] || { echo x | tee db/schema .env $OUT/in; sleep 30; }",
        files=files,
        rails={"forbidden_paths": ["db/", ".env"]},
    )
    p.kill_at("in")
    refused = p.cli("run")
    assert (refused.returncode, ".env, db/schema" in refused.stderr) == (1, True)
    p.json("undo")
    assert (p.read("db/schema"), p.read(".env"), p.run()["status"]) == ("mine", "mine", "verified")


def test_replay_keeps_the_order_in_which_writers_were_merged_and_survives_an_edited_check(p):
    graph = {
        "first": check("sleep .2", []),
        "x": writer("x", after="first"),
        "y": writer("y"),
        "test": check("true", ["x", "y"]),
    }
    p.setup({"x": "echo x >> list", "y": "sleep .7; echo y >> list"}, graph, files={"list": "start\n"})
    p.run()
    calls = p.calls("x", "y")
    p.amend(lambda config: config["graph"]["test"].update(run="test -f list"))
    assert (p.json("replay")["status"], p.calls("x", "y")) == ("verified", calls)


def test_replay_does_not_pass_over_an_abort_that_no_tree_shows(p):
    p.simple("touch app; echo x > .env", files={".gitignore": ".env"}, rails={"forbidden_paths": [".env"]})
    assert (p.run()["status"], p.json("replay")["status"]) == ("aborted", "aborted")
