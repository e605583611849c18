import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.workspace.repository import Restored, record_repository, restore_repository

IDENTITY = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
ENVIRONMENT = IDENTITY | {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
BUSY = """
    echo 1 > a; echo 1 > b; git add .; git commit -qm one; git tag -am v1 v1
    git checkout -qb side; echo side > a; git commit -qam side; git checkout -q main
    echo 2 > a; git commit -qam two; git remote add origin ../nowhere
    echo stashed > a; git stash -q; echo again > a; git stash push -qm mine
    echo staged > b; git add b; echo unstaged > b
"""
STATE = """git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD; git for-each-ref refs/tags/v1 refs/replace
    git ls-files -sv; git stash list --date=raw --format='%H %gd %gs'; git config -l; git rev-parse -q --verify side
    cd "$(git rev-parse --git-dir)"; ls -d *.lock MERGE_HEAD rebase-merge 2>/dev/null
    ls hooks; cat info/exclude; true"""


class Repo:
    def __init__(self, base, setup=BUSY, inside="répo sitory"):
        self.folder, self.keep = base / "répo sitory", base / "keep"
        self.folder.mkdir()
        self.sh(f"set -e; git init -qb main; {setup}")
        self.folder = base / inside
        folders = self.sh("git rev-parse --path-format=absolute --git-dir --git-common-dir").splitlines()
        self.places = (*map(Path, folders), self.keep)
        self.start = self.sh(STATE)
        record_repository(*self.places)

    def sh(self, script):
        done = subprocess.run(["sh", "-c", script], cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def after(self, script):
        self.sh(script)
        files = self.files()
        restored = restore_repository(*self.places)
        assert self.files() == files
        return restored

    def undoes(self, script):
        restored = self.after(script)
        assert self.sh(STATE) == self.start
        assert not [note for note in restored.notes if note.startswith("Could not")]
        assert restore_repository(*self.places) == Restored()
        return restored

    def kept(self):
        return self.sh("git log --format=%s --glob='refs/nightrail/kept/*'").splitlines()


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "touch a; git status; git diff; git log",
        "git gc -q",
        "git branch new; git tag v2; git update-ref refs/heads/side $(git commit-tree -p side -m on side^{tree})",
        "git config branch.main.remote origin; git config branch.main.merge refs/heads/main",
    ],
)
def test_harmless_activity_is_left_alone(repo, script):
    repo.sh(script)
    state = repo.sh(STATE)
    assert repo.after("true") == Restored()
    assert repo.sh(STATE) == state


@pytest.mark.parametrize(
    ("script", "wiped"),
    [
        ("git commit -qam agent", False),
        ("git checkout -qb other; git commit -qam agent", False),
        ("git checkout -q --detach; git commit -qam agent", False),
        ("git add -A; git update-index --assume-unchanged a", False),
        ("git pack-refs --all; git branch -qD side; git tag -d v1", False),
        ("git branch -f side v1; git tag -f v1 main", False),
        ("git branch -m renamed", False),
        ("git stash clear", False),
        ("git stash drop -q", False),
        ("git commit -qam agent; touch .git/index.lock .git/refs/heads/main.lock", False),
        ("echo junk > .git/index; echo junk > .git/HEAD", False),
        ("echo junk > .git/refs/heads/main", False),
        ("rm -r .git/refs .git/index", False),
        ("git stash -q", True),
        ("git reset -q --hard", True),
        ("git checkout -qf side", True),
        ("git commit -qam agent; git merge side || true", False),
        ("git rebase --autostash side || true", True),
    ],
)
def test_what_the_agent_did_to_git_is_undone(repo, script, wiped):
    restored = repo.undoes(script)
    assert (bool(restored.notes), restored.tampered, restored.wiped) == (True, False, wiped)
    if "agent" in script:
        assert "agent" in repo.kept()
    if "stash -q" in script or "autostash" in script:
        assert any(subject.startswith("index on main") for subject in repo.kept())


@pytest.mark.parametrize(
    "script",
    [
        "cp ../plant .git/hooks/reference-transaction",
        'git config core.fsmonitor "$PWD/../plant"; git config core.hooksPath ..',
        "git config branch.main.remote ../elsewhere",
        "echo '[broken' >> .git/config",
        "echo '*' >> .git/info/exclude",
        "rm -r .git/hooks; mkdir ../hooks; ln -s ../../hooks .git/hooks",
        "rm .git/config; mkfifo .git/config",
        "echo ../elsewhere > .git/commondir",
        "git replace main side",
    ],
)
def test_tampering_is_undone_and_never_obeyed(repo, tmp_path, monkeypatch, script):
    repo.sh(f"printf '#!/bin/sh\\ntouch {tmp_path}/ran' > ../plant; chmod +x ../plant; git commit -qam agent")
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "other-index"))
    assert repo.undoes(script).tampered
    assert not (tmp_path / "ran").exists() and not list(tmp_path.glob("hooks/*"))


def test_replaced_files_are_copied_and_the_users_tracking_survives(repo):
    assert repo.after("git config alias.x y; git config branch.main.remote origin").tampered
    assert "x = y" in next(repo.keep.glob("replaced/*/config")).read_text()
    assert repo.sh("git config alias.x; git config branch.main.remote") == "origin\n"


def test_the_same_tampering_is_caught_twice(repo):
    assert [repo.undoes("git config alias.x y").tampered for _ in range(2)] == [True, True]


@pytest.mark.parametrize(
    ("setup", "inside"),
    [
        ("echo 1 > a", "répo sitory"),
        (BUSY + "git checkout -q --detach", "répo sitory"),
        (BUSY + "git update-index --split-index", "répo sitory"),
        (BUSY + "git pack-refs --all", "répo sitory"),
        (BUSY + "git commit -qam three; git merge side || true", "répo sitory"),
        (BUSY + "git worktree add -q ../linked side", "linked"),
    ],
    ids=["no commit", "detached", "split index", "packed refs", "mid-merge", "linked worktree"],
)
def test_other_shapes_of_repository(tmp_path, setup, inside):
    repo = Repo(tmp_path, setup, inside)
    repo.undoes("echo x > new; git add -A; git commit -qm agent; git checkout -qb other; rm -f .git/sharedindex.*")
    assert "agent" in repo.kept()


def test_a_reset_on_a_detached_head_is_noticed(tmp_path):
    repo = Repo(tmp_path, BUSY + "git checkout -q --detach; rm .git/ORIG_HEAD")
    assert repo.undoes("git reset -q --hard").wiped


def test_the_user_may_work_in_another_worktree(tmp_path):
    repo = Repo(tmp_path, BUSY + "git worktree add -q ../linked side")
    assert repo.after("cd ../linked; git commit -q --amend -m amended; echo x > a; git stash -q") == Restored()
    assert repo.sh("git log -1 --format=%s side; git stash list | wc -l").split() == ["amended", "3"]


def test_a_deleted_repository_is_reported(repo):
    (note,) = repo.after("rm -rf .git").notes
    assert ".git was deleted" in note
    assert any(note.startswith("Could not put refs/heads/main") for note in repo.after("git init -qb main").notes)


STEPS = """git commit -qam x; git stash -q; git stash pop; git reset -q --hard HEAD~; git checkout -qf side; git add -A
    git checkout -q --detach; git merge side; git rebase side; git branch -qD side; git gc -q; git rm -qf a
    echo $$ > a; git tag -f v1; git stash clear; git checkout -q --orphan root; git branch -qD main"""


@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(st.lists(st.sampled_from(STEPS.replace("\n", ";").split(";")), min_size=2, max_size=6))
def test_any_sequence_of_git_commands_is_undone(steps):
    with tempfile.TemporaryDirectory() as base:
        repo = Repo(Path(base))
        side = repo.sh("git rev-parse side").strip()
        repo.after("; ".join([*steps, "true"]))
        repo.sh(f"git merge-base --is-ancestor {side} side && git update-ref refs/heads/side {side}")
        assert repo.sh(STATE) == repo.start
