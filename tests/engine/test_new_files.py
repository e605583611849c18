"""In the user's folder, a check that asks git for the files finds the work's new ones."""

import pytest
from sample import Sample


@pytest.mark.parametrize(
    "run",
    [
        "! git grep -q BAD",
        '! (cd / && git --no-pager -c color.ui=never -C "$OLDPWD" -C src grep -q BAD)',
        "! git ls-files -z | xargs -0 grep -q BAD",
        "git diff --check",
    ],
)
def test_a_check_that_asks_git_finds_a_fault_in_a_new_file(p, run):
    p.simple("echo 'BAD ' > 'src/[new] *.py'", run.replace("BAD", "B[A]D"), files={"src/old.py": ""})
    index = (p.root / ".git/index").read_bytes()
    assert p.run()["status"] == "halted"
    assert (p.events("node.ended")[-1]["exitCode"] in (1, 2), (p.root / ".git/index").read_bytes()) == (True, index)


def test_it_lists_neither_the_users_untracked_files_nor_another_repositorys(p):
    other = 'git init -q "$OUT/other" && touch "$OUT/other/own" && git -C "$OUT/other" add own'
    listing = f'git ls-files > "$OUT/ours" 2>&1 && {other} && git -C "$OUT/other" ls-files > "$OUT/theirs"'
    p.simple("touch new; git init -q nested; touch nested/file", listing)
    p.write({"draft": "", "staged": ""})
    p.git("add", "staged")
    assert p.run()["status"] == "verified"
    assert (p.out / "ours").read_text().split() == ["new", "nightrail.yaml", "staged"]
    assert (p.out / "theirs").read_text() == "own\n"


def test_so_it_does_with_no_commit_and_an_awkward_path(p, tmp_path):
    sample = Sample(tmp_path, p.sandboxed, name="it's $HOME \u00e9")
    sample.simple("touch new", 'test "$(git ls-files)" = new', commit=False)
    assert sample.run()["status"] == "verified"


def test_it_does_not_list_a_deleted_file(p):
    check = "git ls-files -z | xargs -0 cat && ! git ls-files --error-unmatch old && git ls-files -d | grep old"
    p.simple("mv old new", check + " && git diff --name-only --no-renames | grep old", files={"old": "x"})
    assert p.run()["status"] == "verified"


@pytest.mark.parametrize("options", ["--others --exclude-standard", "-zo", "-co"])
def test_a_new_file_is_still_among_the_untracked(p, options):
    p.simple("touch new", f"git ls-files {options} | grep -a new")
    assert p.run()["status"] == "verified"


@pytest.mark.parametrize("worker", ["[ $n = 1 ] && echo BAD > new; true", "[ $n = 1 ] && echo BAD >> draft; true"])
def test_what_an_agent_wrote_in_an_untracked_file_is_found_by_later_runs_too(p, worker):
    p.simple(worker, "! git grep -q B[A]D")
    p.write({"draft": "mine\n"})
    assert [p.run()["status"] for _ in range(2)] == ["halted", "halted"]


def test_a_sparse_index_is_no_obstacle(p):
    p.simple("mkdir -p far; echo BAD > far/new", "git grep -q B[A]D", files={"near/a": "", "far/b": ""})
    p.git("sparse-checkout", "set", "--sparse-index", "near")
    assert p.run()["status"] == "verified"


def test_a_folder_may_become_a_link(p):
    worker = "rm -r lib; mkdir v2; ln -s v2 lib; echo BAD > v2/new"
    p.simple(worker, "git grep -q B[A]D -- v2 && ! git ls-files | grep old[.]py", files={"lib/old.py": ""})
    assert p.run()["status"] == "verified"


def test_what_the_user_has_since_ignored_is_not_listed(p):
    p.simple("touch local", "git ls-files > $OUT/listed")
    p.run()
    p.write({".git/info/exclude": "local"})
    p.run()
    assert (p.out / "listed").read_text().split() == ["nightrail.yaml"]


def test_a_check_fails_if_git_cannot_be_shown_the_files(p):
    p.simple("echo BAD > new", "! TMPDIR=/proc/none git grep -q B[A]D")
    assert p.run()["status"] == "halted"


def test_a_state_folder_that_cannot_be_on_path_is_refused(p):
    p.simple("echo BAD > new", "! git grep -q B[A]D")
    p.env["NIGHTRAIL_HOME"] = str(p.home / "state-22:00")
    for done in (p.cli("run"), p.cli("worker", "--temporal", "no address")):
        assert (done.returncode, "NIGHTRAIL_HOME" in done.stderr, p.calls("worker")) == (1, True, 0)
