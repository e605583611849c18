"""Executor panels that race."""

from backlog.nights import add, landed, work
from sample import PASS, check, spends, until, wait_for

GOOD = "echo good > code"


def race(p, *scripts, run="grep good code", more=(), **keys):
    agents = dict(zip("abc", scripts, strict=False))
    graph = {"fix": {"role": "executor", "panel": list(agents), "race": True}, "test": check(run), **dict(more)}
    p.setup(agents | {"critic": PASS}, graph, **keys)


def judged(p):
    return {each["node"]: each["placing"] for each in p.events("entry.judged")}


def test_the_first_to_pass_wins_and_the_rest_are_stopped_and_counted(p):
    race(
        p,
        spends(0.1) + "echo bad > code; touch by-a",
        spends(0.2) + until("$OUT/tried") + until("$OUT/slow") + "sleep .3;" + GOOD,
        spends(0.4) + 'touch by-c "$OUT/slow"; sleep 60',
        run='touch "$OUT/tried"; grep good code',
        more={"read": {"role": "critic", "agent": "critic", "after": "test"}},
    )
    result = p.run()
    assert (result["status"], result["files"], result["costUsd"]) == ("verified", ["code"], 0.7)
    assert p.git("status", "--porcelain").split() == ["??", "code"]
    assert (judged(p)["fix@2"], p.calls("critic")) == ("passed", 1)
    assert result["wallSeconds"] < 40
    assert all(name in p.cli("diff").stdout for name in ("by-a", "by-c"))


def test_a_clone_that_crosses_a_rail_cannot_win_or_abort_the_run(p):
    rails = {"forbidden_paths": ["secret", "local"]}
    files = {".gitignore": "local\n", "kept": "mine"}
    scripts = f"{GOOD}; touch secret", f"{GOOD}; touch local", f"{GOOD}; echo > kept"
    race(p, *scripts[:2], f"if [ $n = 1 ]; then {scripts[2]}; else sleep .5; echo mine | tr -d '\\n' > kept; fi")
    p.amend(lambda config: config.update(rails=config["rails"] | rails, protect=["kept"]))
    p.write(files)
    p.commit()
    result = p.run()
    assert (result["status"], result["iterations"], result["files"]) == ("verified", 2, ["code"])
    first = {each["node"]: each["placing"] for each in p.events("entry.judged")[:3]}
    assert first == {"fix@1": "interlock", "fix@2": "interlock", "fix@3": "rail"}
    assert "These paths are protected" in p.prompt("a", 2)
    assert (p.read("secret"), p.read("local")) == (None, None)


def test_when_every_clone_crosses_an_interlock_the_run_aborts(bare):
    race(bare, *[f"{GOOD}; touch secret"] * 2, rails={"forbidden_paths": ["secret"]})
    assert (bare.run()["status"], bare.git("status", "--porcelain")) == ("aborted", "")


def test_with_no_winner_all_race_again_with_the_feedback_and_a_replay_is_free(bare):
    race(bare, "echo bad > code", f"if [ $n = 2 ]; then {GOOD}; else exit 0; fi", run="cat code; grep good code")
    result = bare.run()
    assert (result["status"], result["iterations"]) == ("verified", 2)
    assert "bad" in bare.prompt("b", 2)
    calls = bare.calls("a", "b")
    assert (bare.json("replay")["status"], bare.calls("a", "b"), bare.read("code")) == ("verified", calls, "good")


def test_one_at_a_time_no_clone_starts_after_a_win(bare):
    race(bare, "echo bad > code", GOOD, GOOD, concurrency=1)
    assert (bare.run()["status"], bare.calls("a", "b", "c")) == ("verified", (1, 1, 0))


def test_a_crash_pays_for_no_entry_twice_and_takes_in_no_unfinished_work(bare):
    hang = '[ -e "$OUT/there" ] || { ' + until("$OUT/slow") + 'touch "$OUT/there"; sleep 60; }; grep good code'
    race(bare, GOOD, 'touch secret "$OUT/slow"; sleep 60', run=hang, rails={"forbidden_paths": ["secret"]})
    bare.kill_at("there")
    result = bare.json("resume")
    assert (result["status"], result["files"], bare.calls("a")) == ("verified", ["code"], 1)


def test_a_winner_that_conflicts_with_another_writer_races_again_on_top_of_it(p):
    late = until("$OUT/written") + "sleep .5; echo good >> code"
    more = {"other": {"role": "executor", "agent": "c"}, "both": check("grep other code", after="other")}
    race(p, late, late, 'echo other > code; touch "$OUT/written"', more=more)
    p.amend(lambda config: config["graph"]["fix"].update(panel=["a", "b"]))
    assert (p.run()["status"], p.read("code")) == ("verified", "other\ngood")


def test_an_entry_of_a_stopped_run_is_not_merged_but_kept_for_a_resume(bare):
    race(bare, GOOD, "sleep 60", run='[ -e "$OUT/there" ] || { touch "$OUT/there"; sleep 60; }')
    running = bare.start("run")
    wait_for((bare.out / "there").exists)
    running.terminate()
    running.wait()
    assert (bare.json("status")["cause"], bare.read("code")) == ("signal", None)
    assert "+good" in bare.cli("diff").stdout
    assert (bare.json("resume")["status"], bare.calls("a")) == ("verified", 1)


def test_in_a_round_doing_nothing_wins_no_race(p):
    race(p, "true", f"sleep .5; {GOOD}", run="true")
    add(p, "a")
    work(p)
    assert (landed(p), p.calls("b")) == (["a"], 1)


def test_only_the_winners_notes_are_kept(bare):
    notes = "mkdir -p .nightrail; echo {} > .nightrail/progress.md; "
    race(bare, until("$OUT/begun") + notes.format("won") + GOOD, notes.format("lost") + 'touch "$OUT/begun"; sleep 60')
    bare.amend(lambda config: config["graph"]["fix"].update(context="fresh"))
    assert (bare.run()["status"], bare.read(".nightrail/progress.md").strip()) == ("verified", "won")
