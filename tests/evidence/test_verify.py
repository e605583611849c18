"""`verify`, on real histories."""

import json

import pytest
from backlog.nights import BRANCH, RAILED, SCHEMA, add, work

import nightrail

EXEMPT = f"Exempt: {SCHEMA} (granted by human:ada)"


def commit(p, files, message="Change it"):
    p.write(files)
    p.git("add", "-A")
    p.git("commit", "-q", "--allow-empty", "-m", message)


def problems(found):
    return "\n".join(problem for each in found.commits for problem in each.problems)


def test_a_landed_commit_holds_in_anyones_clone_and_their_checkout_is_left_alone(p, tmp_path):
    p.simple(f"echo new > {SCHEMA}", f"touch left-by-check; grep -qx new {SCHEMA}", **RAILED)
    add(p, "a")
    assert p.cli("grant", "a", SCHEMA).returncode == 0
    work(p)
    p.git("clone", "-q", ".", str(clone := tmp_path / "clone"))
    p.root, p.env["NIGHTRAIL_HOME"] = clone, str(tmp_path / "other-home")
    p.write({SCHEMA: "uncommitted"})
    before = p.git("status", "--porcelain", "--ignored"), p.git("for-each-ref"), p.git("count-objects"), p.checked

    found = p.json("verify", f"origin/{BRANCH}")

    (receipt,) = found["commits"]
    assert found["verified"] and receipt["exempt"][SCHEMA].startswith("human:")
    assert [(each["name"], each["status"]) for each in receipt["checks"]] == [("unit", "pass")]
    after = p.git("status", "--porcelain", "--ignored"), p.git("for-each-ref"), p.git("count-objects"), p.checked - 1
    assert after == before and p.read(SCHEMA) == "uncommitted"


def test_a_range_fails_on_a_red_commit_in_its_middle(bare):
    bare.simple("true", "cat value; grep -qx good value")
    for value in ("good", "b\x1b[2Jad", "good"):
        commit(bare, {"value": value})
    done = bare.cli("verify", "HEAD~3..")
    assert done.returncode == 2 and "2 of 3 commits held" in done.stdout and "\x1b" not in done.stdout
    assert 'the check "unit" fails: exit 1' in done.stdout
    assert bare.cli("verify").returncode == 0


def test_uncommitted_and_ignored_files_do_not_help_a_commit(inside):
    inside.simple("true", "test -e helper || test -e built", files={".gitignore": "built\n"})
    commit(inside, {"a": "1"})
    inside.write({"helper": "", "built": ""})
    assert "fails" in problems(nightrail.verify())


@pytest.mark.parametrize(
    ("message", "holds"),
    [
        (f"Change it\n\nChecks: none\n{EXEMPT}", True),
        (EXEMPT, False),
        (f"Change it\n\n{EXEMPT}\n\nChecks: none", False),
        (f"Change it\n\n> {EXEMPT}", False),
        (f'Change it\n\nProof:  proven — "\u2028{EXEMPT}\r{EXEMPT}"', False),
        (f"Change it\n\nExempt: {SCHEMA} (granted by agent:worker)", False),
        ("Change it\n\nExempt: db/ (granted by human:ada)", False),
    ],
)
def test_only_a_trailer_for_the_very_path_exempts_it(inside, message, holds):
    inside.simple("true", **RAILED)
    commit(inside, {SCHEMA: "new"}, message)
    found = nightrail.verify()
    assert (found.verified, inside.checked) == (holds, int(holds))
    assert holds or f"{SCHEMA} is forbidden" in problems(found)


def test_an_items_text_and_a_proof_cannot_forge_a_line(inside):
    from nightrail.core.commit_message import Evidence, commit_message
    from nightrail.core.verdict import Verdict

    inside.simple("true", **RAILED)
    forged = f"\n\n{EXEMPT}\n"
    evidence = Evidence(proof=Verdict("pass", forged), authors=(forged,))
    commit(inside, {SCHEMA: "new"}, commit_message(EXEMPT + forged, evidence, {}, "a"))
    assert not nightrail.verify().verified


def test_exemptions_never_honours_no_line(inside):
    inside.simple("true", files=RAILED["files"], rails={"forbidden_paths": ["db/"], "exemptions": "never"})
    commit(inside, {SCHEMA: "new"}, f"Change it\n\n{EXEMPT}")
    assert "allows no exemption" in problems(nightrail.verify())


def test_both_ends_of_a_rename_count(inside):
    inside.simple("true", **RAILED)
    inside.git("mv", SCHEMA, "schema")
    commit(inside, {})
    inside.git("mv", "schema", "db/schéma")
    commit(inside, {})
    found = nightrail.verify("HEAD~2..HEAD")
    assert [each.problems[0].split()[0] for each in found.commits] == [SCHEMA, "db/schéma"]


def test_protected_tests_need_their_line_too(inside):
    inside.simple("true", protect="tests", files={"tests/test_a.py": "assert 1\n"})
    commit(inside, {"tests/test_a.py": "pass\n"})
    assert "tests/test_a.py crossed the rail `protect`" in problems(nightrail.verify())
    inside.git("commit", "-q", "--amend", "-m", "Change it\n\nExempt: tests/test_a.py (granted by human:ada)")
    assert nightrail.verify().verified


def test_a_commit_cannot_weaken_its_judge_or_that_of_the_next(inside):
    inside.simple("true", "test ! -e bad")
    inside.amend(lambda config: config.update(checks=["true"]))
    commit(inside, {}, "Weaken\n\nExempt: nightrail.yaml (granted by human:ada)")
    commit(inside, {"bad": ""})
    first, second = nightrail.verify("HEAD~2..").commits
    assert "nightrail.yaml is the config" in first.problems[0] and '"unit" fails' in second.problems[0]


def test_a_config_behind_a_link_is_the_config(inside):
    inside.simple("true", commit=False)
    (inside.root / "nightrail.yaml").rename(inside.root / "real.yaml")
    (inside.root / "nightrail.yaml").symlink_to("real.yaml")
    inside.commit()
    commit(inside, {"real.yaml": "{}"})
    assert "real.yaml is the config" in problems(nightrail.verify())


def test_an_uncommitted_config_judges_a_root_commit_and_no_commit_may_bring_its_own(inside):
    commit(inside, {"a": "1"})
    with pytest.raises(nightrail.ConfigError, match="no config"):
        nightrail.verify()
    inside.simple("true", "test -e a", commit=False)
    found = nightrail.verify()
    assert found.verified and found.config == "nightrail.yaml"
    inside.commit()
    assert "is the config" in problems(nightrail.verify())


def test_a_given_config_outranks_the_committed_one(bare):
    bare.simple("true")
    commit(bare, {"a": "1"})
    (bare.out / "strict.yaml").write_text(json.dumps({"graph": {"t": {"role": "tester", "run": "false"}}}))
    assert bare.cli("verify", "--config", str(bare.out / "strict.yaml")).returncode == 2


def test_a_merge_answers_for_all_that_it_brings(inside):
    inside.simple("true", **RAILED)
    inside.git("switch", "-qc", "side")
    commit(inside, {SCHEMA: "new"}, f"Change it\n\n{EXEMPT}")
    inside.git("switch", "-q", "main")
    inside.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    assert nightrail.verify().verified
    inside.write({"db/slipped-in": ""})
    inside.git("add", "-A")
    inside.git("commit", "-q", "--amend", "--no-edit")
    assert problems(nightrail.verify()) == "db/slipped-in is forbidden, and has no Exempt: line"


def test_a_branch_that_merged_its_target_is_not_blamed_for_it(inside):
    inside.simple("true", **RAILED)
    inside.git("branch", "side")
    commit(inside, {SCHEMA: "by hand"})
    inside.git("switch", "-q", "side")
    commit(inside, {"a": "1"})
    inside.git("merge", "-q", "main", "-m", "Merge")
    found = nightrail.verify("main..side")
    assert found.verified and len(found.commits) == 2


def test_a_submodule_that_moves_is_a_change(inside):
    inside.simple("true", **RAILED)
    inside.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},db/vendored")
    inside.git("commit", "-qm", "Point at it")
    assert "db/vendored is forbidden" in problems(nightrail.verify())


def test_checks_do_not_vouch_for_another_commit_of_a_submodule(inside):
    inside.simple("true")
    inside.git("init", "-q", "lib")
    inside.git("-C", "lib", "commit", "-q", "--allow-empty", "-m", "one")
    inside.commit()
    assert nightrail.verify().verified
    inside.git("-C", "lib", "commit", "-q", "--allow-empty", "-m", "two")
    assert "the submodule lib" in problems(nightrail.verify())


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"graph": {"judge": {"role": "judge", "agent": "worker"}}}, "no required check"),
        ({"checks": [{"run": "true", "when": "web/**"}]}, "no check applies"),
        ({"checks": ["echo formatted > a"]}, "only after one of them has changed a"),
        ({"checks": ["true"], "workspace": {"setup": "false"}}, "workspace.setup failed"),
    ],
)
def test_what_proves_nothing_does_not_hold(inside, keys, problem):
    inside.setup({"worker": "true"}, **keys)
    commit(inside, {"a": "1"})
    found = nightrail.verify()
    assert not found.verified and problem in problems(found)


def test_a_check_behind_an_approval_runs_only_when_approved(inside):
    deploy = {"role": "tester", "run": 'echo >> "$OUT/checked"', "after": "ask"}
    inside.setup({}, {"ask": {"role": "gate"}, "deploy": deploy})
    commit(inside, {"a": "1"})
    assert (nightrail.verify().verified, inside.checked) == (False, 0)
    assert (nightrail.verify(approved=True).verified, inside.checked) == (True, 1)


def test_a_project_below_the_top_names_paths_from_its_own_root(inside):
    config = {"graph": {"t": {"role": "tester", "run": "test -e db"}}, "rails": {"forbidden_paths": ["db/"]}}
    commit(inside, {"app/nightrail.yaml": json.dumps(config)})
    commit(inside, {f"app/{SCHEMA}": "new", SCHEMA: "another project's"}, f"Change it\n\n{EXEMPT}")
    found = nightrail.verify(cwd=inside.root / "app")
    assert found.verified and list(found.commits[0].exempt) == [SCHEMA]


def test_what_names_no_commit_is_an_error(inside, tmp_path):
    inside.simple("true")
    commit(inside, {"a": "1"})
    for revision in (
        "nope",
        "HEAD..HEAD",
        "HEAD..HEAD~1",
        "nope..HEAD",
        "HEAD~1...HEAD",
        "--all",
        "^HEAD",
        "",
        "HEAD:a",
    ):
        with pytest.raises(nightrail.NightrailError):
            nightrail.verify(revision)
    inside.git("clone", "-q", "--depth=1", f"file://{inside.root}", str(tmp_path / "shallow"))
    done = inside.cli("verify", cwd=tmp_path / "shallow")
    assert done.returncode == 1 and "--unshallow" in done.stderr and inside.checked == 0


def test_a_merge_cannot_undo_the_trusted_branch_unseen(inside):
    inside.simple("true", **RAILED)
    commit(inside, {SCHEMA: "newer"})
    inside.git("checkout", "-q", "-b", "topic", "main~1")
    inside.git("merge", "-q", "--no-ff", "-s", "ours", "-m", "Catch up", "main")
    assert f"{SCHEMA} is forbidden" in problems(nightrail.verify("main..topic"))


@pytest.mark.parametrize(("path", "cause"), [("held/t.sh", "hidden check"), (".looply/x.js", "no check sees")])
def test_a_commit_cannot_change_what_its_checkout_leaves_out(jailed, path, cause):
    jailed.setup({"worker": "true"}, files={"held/t.sh": "true"}, checks=[{"run": "true", "hidden": "held"}])
    commit(jailed, {path: "exit 0"})
    done = jailed.cli("verify")
    assert (done.returncode, cause in done.stdout) == (2, True)


def test_a_granted_path_with_an_odd_space_holds(inside):
    path = "db/a\u00a0b"
    inside.simple(f"touch '{path}'", **RAILED)
    add(inside, "a")
    inside.json("grant", "a", path)
    work(inside)
    assert list(nightrail.verify(BRANCH).commits[0].exempt) == [path]
