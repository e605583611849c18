"""Telling what git itself writes to a config, when someone pushes or fetches, from everything else."""

import re

from nightrail.workspace.git import Git, GitError, split

Setting = tuple[str, str]

_TRACKING = re.compile(r"branch\..+\.(?:remote|merge|vscode-merge-base)")


def settings(git: Git, content: bytes) -> list[Setting]:
    try:
        listing = git.run("config", "--file", "-", "--no-includes", "--list", "-z", stdin=content)
    except GitError:
        return [("unreadable", content.hex())]
    return [(key, value) for key, _, value in (item.partition("\n") for item in split(listing))]


def is_tracking(setting: Setting, old: list[Setting]) -> bool:
    """Whether it only says which branch, of a remote that was already known, a local branch follows."""
    key, value = setting
    known = value == "." or any(name == f"remote.{value}.url" for name, _ in old)
    return bool(_TRACKING.fullmatch(key)) and (known or not key.endswith(".remote"))


def harmless_additions(old: list[Setting], new: list[Setting]) -> list[Setting]:
    keys = {key for key, _ in old}
    return [setting for setting in new if setting[0] not in keys and is_tracking(setting, old)]
