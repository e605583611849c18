"""Repositories in git's newer formats."""

import subprocess

import pytest
from backlog.nights import BRANCH, add, outcomes, work

# An older git knows no reftable, and then the usual format is tried.
HAS_REFTABLE = b"ref-format" in b"".join(subprocess.Popen(["git", "init", "-h"], stdout=-1, stderr=-1).communicate())
FORMATS = {"sha256": ["--object-format=sha256"], "reftable": ["--ref-format=reftable"] * HAS_REFTABLE}


def begin(p, name):
    p.sh("rm", "-rf", ".git")
    p.git("init", "-q", "-b", "main", *FORMATS[name])


@pytest.mark.parametrize("name", FORMATS)
def test_a_round_sees_the_history_and_the_tags(p, name):
    begin(p, name)
    p.simple("git describe --dirty > version")
    p.git("tag", "-am", "First", "v1")
    add(p, "a")
    assert (outcomes(work(p)), p.git("show", f"{BRANCH}:version")) == ([("a", "committed")], "v1\n")


@pytest.mark.parametrize("name", FORMATS)
def test_what_an_agent_stashes_of_the_users_work_comes_back(bare, name):
    begin(bare, name)
    bare.simple("git stash -q; echo new > theirs", files={"mine": "old", "theirs": "old"})
    bare.write({"mine": "unsaved"})
    assert (bare.run()["status"], bare.read("mine"), bare.read("theirs")) == ("verified", "unsaved", "new")
