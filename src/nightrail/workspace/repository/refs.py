"""A repository's refs, as git reports them."""

import os
import re
from typing import NamedTuple

from nightrail.workspace.git import Git, split

STASH = "refs/stash"
KEPT = "refs/nightrail/kept"


class Stash(NamedTuple):
    commit: str
    date: str
    message: str

    @property
    def branch(self) -> str:
        made_on = re.match(r"(?:WIP on|On) ([^:]++):", self.message)
        return f"refs/heads/{made_on[1]}" if made_on else ""


class Refs(NamedTuple):
    branch: str  # empty when HEAD is detached
    head: str  # empty when the branch is unborn
    tips: dict[str, str]
    stashes: list[Stash]  # newest first


def read_refs(git: Git) -> Refs:
    layout = "--format=%(refname) %(objectname) %(symref)"
    listing = git.line("for-each-ref", layout, "refs/heads", "refs/tags", "refs/replace", STASH)
    rows = (line.split(" ") for line in listing.split("\n") if line)
    tips = {name: target for name, target, alias_of in rows if not alias_of}
    branch = git.line("symbolic-ref", "-q", "HEAD", ok=(0, 1, 128))
    head = tips.get(branch, "") if branch else git.line("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1))
    return Refs(branch, head, tips, _stashes(git) if STASH in tips else [])


def _stashes(git: Git) -> list[Stash]:
    layout = ("-z", "--no-show-signature", "--date=raw", "--format=%H%n%gd%n%gs")
    rows = (row.split("\n", 2) for row in split(git.run("log", "-g", *layout, STASH, "--", ok=(0, 128))))
    return [Stash(commit, selector.partition("{")[2].rstrip("}"), message) for commit, selector, message in rows]


def checked_out_elsewhere(git: Git, own_branch: str) -> set[str]:
    listing = os.fsdecode(git.run("worktree", "list", "--porcelain"))
    return set(re.findall(r"^branch (.+)$", listing, re.MULTILINE)) - {own_branch}


def descends(git: Git, commit: str, ancestor: str) -> bool:
    return git.line("merge-base", commit, ancestor, ok=(0, 1, 128)) == ancestor
