"""The one place that starts git."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nightrail.config.find import is_repository_top
from nightrail.core.errors import NightrailError
from nightrail.workspace.places import find_program

IGNORED = ("-z", "--ignored", "--exclude-standard")  # options of `ls-files`
# These say who the user is and where their settings are, rather than which repository is meant.
PERSONAL = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSH")


class GitError(NightrailError):
    """A git command failed."""


class Git:
    """Runs git in one folder, with none of the caller's GIT_* variables."""

    def __init__(self, cwd: Path, variables: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | dict(variables)

    def but(self, cwd: Path | None = None, **variables: str | Path) -> "Git":
        other = Git(cwd or self.cwd, {})
        other.env = self.env | {name: str(value) for name, value in variables.items()}
        return other

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        command = [program(), "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *args]
        pipe = subprocess.PIPE
        try:
            # Its own group, so that Ctrl-C does not cut a snapshot or a restore in half.
            return subprocess.Popen(
                command, cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0
            )
        except FileNotFoundError as error:
            raise GitError(f"cannot run git in {self.cwd}: {error}. nightrail needs git 2.38 or later.") from error

    def run(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        return finish(self.start(*args), stdin, ok)

    def line(self, *args: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, ok=ok)).rstrip("\n")


@cache
def program() -> str:
    """Looked up once: it saves a search at each call, and no node can put another earlier on PATH."""
    return find_program("git", os.environ) or "git"


def finish(
    process: subprocess.Popen[bytes], stdin: bytes = b"", ok: tuple[int, ...] = (0,), *, fatal: bytes | None = None
) -> bytes:
    """A warning that holds `fatal` is a failure too."""
    output, errors = process.communicate(stdin)
    if process.returncode not in ok or (errors and fatal is not None and fatal in errors):
        raise GitError(f"git failed: {errors.decode(errors='replace').strip()[-2000:]}")
    return output


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


class Repository(NamedTuple):
    """The user's own repository."""

    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def git(self) -> Git:
        personal = {name: value for name, value in os.environ.items() if name.startswith(PERSONAL)}
        place = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top), "GIT_OPTIONAL_LOCKS": "0"}
        return Git(self.top, personal | place)


def find_repository(root: Path) -> Repository | None:
    """The repository that `root` is a part of. One that holds the home folder, or ignores `root`, is not."""
    top = next(filter(is_repository_top, (root, *root.parents)), None)
    if top is None or (top != root and Path.home().resolve().is_relative_to(top)):
        return None
    git_dir = top / ".git"
    if git_dir.is_file():
        git_dir = (top / git_dir.read_text().removeprefix("gitdir:").strip()).resolve()
    if not (git_dir / "HEAD").exists():
        return None
    common = git_dir / "commondir"
    repository = Repository(
        top, git_dir, (git_dir / common.read_text().strip()).resolve() if common.exists() else git_dir
    )
    if top != root and repository.git.run("check-ignore", "--", str(root), ok=(0, 1)):
        return None
    return repository


def submodules(git: Git) -> list[str]:
    entries = split(git.run("ls-files", "-z", "--stage"))
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
