"""Every commit on the branch has passed its checks from a clean checkout, whatever happens meanwhile."""

import sys
import venv
from pathlib import Path

import pytest
from backlog.nights import BRANCH, OWN_FILE, add, item, landed, message, outcomes, work
from sample import PASS, Sample, until, wait_for


def all_start(count):
    return "touch $OUT/in-$n; " + until(f"$OUT/in-{count}")


def test_every_commits_own_tree_is_checked_and_the_review_is_not_bought_again(p):
    run = "ls | tr '\\n' ' ' > $OUT/seen-$(ls | cksum | cut -d' ' -f1); sleep .3"
    p.setup({"worker": all_start(4) + OWN_FILE, "prover": PASS}, checks=[{"run": run}])
    add(p, *"abcd")
    work(p, "--jobs", "4")
    seen = {frozenset(path.read_text().split()) for path in p.out.glob("seen-*")}
    commits = p.git("rev-list", f"main..{BRANCH}").split()
    assert all(frozenset(p.git("ls-tree", "--name-only", commit).split()) in seen for commit in commits)
    assert (len(commits), p.calls("worker", "prover")) == (4, (4, 4))


def test_waiting_candidates_are_checked_side_by_side(bare):
    # The checks of the stack's second and third trees each wait for the other.
    run = "n=$(ls | grep -c '^.$'); touch $OUT/size-$n; [ $n -lt 2 ] || { " + until("$OUT/size-3") + "}"
    bare.simple(all_start(3) + OWN_FILE, run)
    add(bare, *"abc")
    assert [outcome for _, outcome in outcomes(work(bare))] == ["committed"] * 3


def test_a_red_candidate_does_not_take_down_those_stacked_on_it(p):
    worker = all_start(3) + "case $NIGHTRAIL_ITEM in b) sleep .2;; c) sleep .4;; esac; " + OWN_FILE
    p.simple(worker, "! { test -f a && test -f b && sleep .6; }", backlog={"max_attempts": 1})
    add(p, *"abc")
    work(p)
    assert (len(landed(p)), "c" in landed(p), item(p, "c")["attempts"]) == (2, True, 0)


def test_items_that_edit_one_line_all_land_with_no_attempt_spent(p):
    p.simple(
        "sleep .1; echo $(($(cat count) + 1)) > count; " + OWN_FILE + "; echo $NIGHTRAIL_ITEM >> log",
        files={"count": "0\n", "log": ""},
        backlog={"max_attempts": 1},
    )
    add(p, *"abcdef")
    assert work(p, "--jobs", "4")["status"] == "verified"
    assert p.git("show", f"{BRANCH}:count") == "6\n"


def test_a_commit_that_the_user_makes_meanwhile_is_kept_and_checked_with(p):
    p.simple("touch $OUT/in; " + until("$OUT/go") + OWN_FILE, "ls >> $OUT/seen")
    add(p, "a")
    night = p.start("work")
    wait_for((p.out / "in").exists)
    p.sh(
        "sh",
        "-c",
        f"git checkout -q {BRANCH} && touch mine && git add mine && git commit -qm mine && git checkout -q main; touch $OUT/go",
    )
    assert night.wait() == 0
    assert (p.git("log", "-2", "--format=%s", BRANCH).splitlines(), "mine" in (p.out / "seen").read_text()) == (
        ["Task a", "mine"],
        True,
    )


def test_a_branch_that_is_checked_out_is_not_moved_and_the_work_lands_later_for_free(p):
    p.simple("touch $OUT/in; " + until("$OUT/go") + OWN_FILE)
    add(p, "a", "b")
    night = p.start("work", "--jobs", "1")
    wait_for((p.out / "in").exists)
    p.sh("sh", "-c", f"git checkout -q {BRANCH}; touch $OUT/go")
    assert (night.wait(), p.git("status", "--porcelain"), p.cli("work").returncode) == (2, "", 1)
    p.git("checkout", "-q", "main")
    assert (work(p)["status"], p.calls("worker")) == ("verified", 2)


@pytest.mark.parametrize(
    ("worker", "run"),
    [
        ("touch a needed.log", "test -f needed.log"),
        ("touch a needed; echo needed >> .gitignore", "test -f needed"),
        ("touch a; mkdir empty", "test -d empty"),
        ("touch a; echo x > .env", "grep x .env"),
        ("touch a node_modules/patch; true", "test -f node_modules/patch"),
    ],
    ids=["ignored", "newly-ignored", "empty-folder", "carried", "dependency"],
)
def test_work_that_leans_on_what_no_commit_holds_does_not_land(p, worker, run):
    files = {".gitignore": "*.log\n.env\nnode_modules/\n", ".env": "mine", "node_modules/lib": ""}
    p.simple(worker, run, files=files, backlog={"max_attempts": 1})
    add(p, "a")
    assert outcomes(work(p)) == [("a", "discarded")]
    assert (p.read(".env"), p.read("node_modules/patch")) == ("mine", None)


def test_dependencies_are_there_and_an_editable_install_imports_the_worktree(p):
    venv.create(p.root / ".venv", symlinks=True)
    (p.root / f".venv/lib/python3.{sys.version_info.minor}/site-packages/app.pth").write_text(f"{p.root}/src\n")
    script = f"#!{p.root}/.venv/bin/python\nimport mod\nassert mod.v == 1\n"
    files = {
        ".gitignore": ".venv/\nnode_modules/\n.env\n",
        "src/mod.py": "v = 1\n",
        ".venv/bin/tool": script,
        "web/node_modules/lib": "",
        ".env": "",
    }
    p.simple(
        "[ $NIGHTRAIL_ITEM = breaks ] && echo 'v = 2' > src/mod.py; " + OWN_FILE,
        "cat .env web/node_modules/lib && tool",
        files=files,
        backlog={"max_attempts": 1},
    )
    (p.root / ".venv/bin/tool").chmod(0o755)
    p.env["PATH"] = f"{p.root}/.venv/bin:{p.env['PATH']}"
    add(p, "breaks", "fine")
    assert outcomes(work(p, "--jobs", "1")) == [("breaks", "discarded"), ("fine", "committed")]


def test_setup_runs_once_for_a_worktree_and_again_when_a_manifest_changes(p):
    setup = "echo >> $OUT/setups; ! grep -q broken requirements.txt && mkdir -p node_modules && cp requirements.txt node_modules/"
    worker = (
        "case $NIGHTRAIL_ITEM in dep) echo new >> requirements.txt;; bad) echo broken >> requirements.txt;; esac; "
        + OWN_FILE
    )
    files = {".gitignore": "node_modules/", "requirements.txt": "old\n"}
    p.simple(
        worker,
        "cmp requirements.txt node_modules/requirements.txt",
        files=files,
        workspace={"setup": setup},
        backlog={"max_attempts": 1},
    )
    add(p, "a", "b")
    work(p, "--jobs", "1")
    assert len((p.out / "setups").read_text()) == 1
    add(p, "bad", "dep")
    assert outcomes(work(p, "--jobs", "1")) == [("bad", "discarded"), ("dep", "committed")]


def test_commits_go_through_the_repositorys_filters_and_keep_its_submodules(p, tmp_path):
    library = Sample(tmp_path, False, "library")
    library.write({"lib.c": "int x;"})
    library.commit()
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    for name in ("clean", "smudge"):
        p.git("config", f"filter.rot.{name}", "tr a-z n-za-m")
    files = {".gitattributes": "*.rot filter=rot\n*.bat eol=crlf\n", "a.rot": "abc\n", "b.bat": "one\r\n"}
    p.simple(
        r"echo def >> a.rot; printf 'two\r\n' >> b.bat; chmod +x b.bat",
        "grep -q abc a.rot && cat vendor/lib.c",
        files=files,
    )
    add(p, "a")
    work(p)
    assert [p.git("cat-file", "-p", f"{BRANCH}:{name}") for name in ("a.rot", "b.bat")] == ["nop\nqrs\n", "one\ntwo\n"]
    assert p.git("diff", "--summary", "main", BRANCH) == " mode change 100644 => 100755 b.bat\n"


def test_commits_are_signed_and_a_key_that_fails_is_found_first(bare):
    bare.simple(OWN_FILE)
    add(bare, "a")
    for key, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": str(bare.out / "key")}.items():
        bare.git("config", key, value)
    assert ("cannot sign" in bare.cli("work").stderr, bare.calls("worker")) == (True, 0)
    bare.sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(bare.out / "key"))
    work(bare)
    assert "SSH SIGNATURE" in bare.git("cat-file", "commit", BRANCH)


def test_a_project_below_the_top_of_its_repository(p):
    p.write({"other/file": "mine"})
    p.root = p.root / "service"
    p.root.mkdir()
    p.simple(OWN_FILE, "test -f ../other/file")
    add(p, "a")
    work(p)
    assert p.git("diff", "--name-only", "main", BRANCH) == "service/a\n"


def test_run_commit_takes_the_runs_changes_and_leaves_the_users(p):
    p.simple("echo new > code", files={"notes": "old\n"})
    p.write({"notes": "mine\n", "staged": "mine\n"})
    p.git("add", "staged")
    result = p.run("--commit")
    assert (result["commit"], p.git("show", "--name-only", "--format=")) == (
        p.git("rev-parse", "HEAD").strip(),
        "code\n",
    )
    assert p.git("status", "--porcelain") == " M notes\nA  staged\n"
    assert "Proof:  unproven" in p.git("log", "-1")


def test_run_commit_refuses_work_that_leans_on_uncommitted_files(p):
    p.simple("touch code", "test -f mine")
    p.write({"mine": ""})
    done = p.cli("run", "--commit")
    assert (done.returncode, "was not committed" in done.stdout, p.git("rev-list", "--count", "HEAD")) == (
        2,
        True,
        "1\n",
    )


def test_a_hidden_check_stays_hidden_in_a_round(jailed):
    spy = "cat exam/* >> $OUT/spied; git show HEAD:exam/t >> $OUT/spied; "
    jailed.setup(
        {"worker": spy + OWN_FILE}, checks=[{"run": "sh exam/t", "hidden": "exam"}], files={"exam/t": "test -f a"}
    )
    add(jailed, "a")
    assert (work(jailed)["status"], (jailed.out / "spied").read_text()) == ("verified", "")
    assert "Checks: check-1 ok" in message(jailed)


def test_a_file_that_was_carried_and_is_now_tracked_stays(p):
    p.simple(
        "touch $OUT/in-$n; " + until("$OUT/in-$((n + n % 2))") + OWN_FILE,
        files={".gitignore": ".env.test", ".env.test": "mine"},
    )
    add(p, "a", "b")
    work(p)
    p.sh(
        "sh",
        "-c",
        f"git merge -q {BRANCH} && git rm -q .gitignore && git add -A && git commit -qm tracked && git branch -f {BRANCH}",
    )
    add(p, "c", "d")
    assert (work(p)["status"], p.git("show", f"{BRANCH}:.env.test")) == ("verified", "mine")


@pytest.mark.parametrize("place", ["{root}/.venv", "{out}/env"], ids=["by-full-path", "outside"])
def test_an_environment_that_a_check_names_imports_the_worktree(p, place):
    environment = place.format(root=p.root, out=p.out)
    venv.create(environment, symlinks=True)
    Path(f"{environment}/lib/python3.{sys.version_info.minor}/site-packages/app.pth").write_text(f"{p.root}/src\n")
    files = {".gitignore": ".venv/", "src/mod.py": "v = 1\n"}
    p.simple(
        "echo 'v = 2' > src/mod.py",
        f"{environment}/bin/python -c 'import mod; assert mod.v == 1'",
        files=files,
        backlog={"max_attempts": 1},
    )
    add(p, "a")
    assert outcomes(work(p)) == [("a", "discarded")]


def test_what_setup_generates_follows_the_work_and_does_not_outlive_it(p):
    worker = f"[ $NIGHTRAIL_ITEM = breaks ] && echo bad > schema; {OWN_FILE}"
    files = {".gitignore": "generated", "schema": "good"}
    p.simple(
        worker,
        "grep good generated",
        files=files,
        workspace={"setup": "cp schema generated"},
        backlog={"max_attempts": 1},
    )
    add(p, "breaks", "fine")
    assert outcomes(work(p, "--jobs", "1")) == [("breaks", "discarded"), ("fine", "committed")]


@pytest.mark.parametrize(
    ("worker", "run"),
    [
        (r"printf 'a\r\n' > fixture", "[ $(wc -c < fixture) = 3 ]"),
        ("touch a; mkdir -p .nightrail; touch .nightrail/lib", "test -f .nightrail/lib"),
    ],
    ids=["line-endings", "notes-folder"],
)
def test_the_checks_see_what_a_checkout_of_the_commit_would_hold(p, worker, run):
    p.simple(worker, run, files={".gitattributes": "* text=auto"}, backlog={"max_attempts": 1})
    add(p, "a")
    work(p)
    assert landed(p) == []


def test_a_branch_that_is_being_rebased_is_not_moved(bare):
    bare.simple(OWN_FILE)
    add(bare, "a")
    work(bare)
    bare.git("-c", "sequence.editor=sed -i s/^pick/edit/", "rebase", "-i", "main", BRANCH)
    add(bare, "b")
    assert "rebase" in bare.cli("work").stderr


def test_a_branch_that_is_deleted_in_the_night_loses_no_commit(bare):
    bare.simple(f"{OWN_FILE}; [ $n = 1 ] || git -C {bare.root} branch -D {BRANCH}")
    add(bare, "a", "b")
    work(bare, "--jobs", "1")
    assert landed(bare) == ["a", "b"]


def test_no_commit_lands_without_a_file_that_git_will_not_take(bare):
    bare.simple(f"{OWN_FILE}; touch git~1")
    add(bare, "a")
    assert ("git~1" in work(bare)["reason"], landed(bare)) == (True, [])


def test_a_folder_that_becomes_a_looping_link_lands(p):
    p.simple(f"[ -L d ] || {{ rm -r d; ln -s d d; }}; {OWN_FILE}", files={"d/a": "1", "d/e/f": "2"})
    add(p, "a", "b")
    assert outcomes(work(p, "--jobs", "1")) == [("a", "committed"), ("b", "committed")]
    assert p.git("ls-tree", BRANCH, "d").startswith("120000")
