"""`verify_deps`: asking the user's own registries whether new dependencies exist, and since when."""

import os
import posixpath
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from nightrail.core.change import Read
from nightrail.core.dependencies import Dependency, folders_above
from nightrail.core.formats import dig, leniently, parse_json
from nightrail.engine.python_index import TIMEOUT_S, Answer, PythonIndexes, parse_date

YOUNG_DAYS = 90
_AT_ONCE = 6
_TOOL_TIMEOUT_S = 30
_NPM_NAME = re.compile(r"(?:@[\w~-][\w.~-]*+/)?\w[\w.~-]*+", re.ASCII)


class Lookup(Struct, frozen=True):
    dependency: Dependency
    status: Literal["found", "young", "missing", "unreachable"]
    detail: str


def look_up(
    dependencies: Sequence[Dependency], root: Path, before: Read = lambda _: None, *, started_at: float = 0
) -> list[Lookup]:
    """One answer for each dependency, in order.

    The project's own registry settings are read from `before`, the start tree. One that git ignores, as an `.npmrc`
    with a token often is, is read from `root` if it was last touched before `started_at` (epoch seconds).
    """

    def original(path: str) -> bytes | None:
        content, file = before(path), root / path
        if content is None and file.is_file() and max(file.stat().st_ctime, file.lstat().st_ctime) < started_at:
            return file.read_bytes()
        return content

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(_AT_ONCE) as pool:
        tools = _Tools(root, Path(scratch))
        indexes = PythonIndexes(tools.pip) if any(each.ecosystem == "pypi" for each in dependencies) else None
        # `before` need not be thread-safe, so the settings are read here.
        questions: list[Callable[[], Answer]] = [
            partial(indexes.ask, each.name, _requirements(each.path, original))
            if indexes and each.ecosystem == "pypi"
            else partial(tools.npm, each.name, _npmrc(each.path, original))
            for each in dependencies
        ]
        return list(map(_judge, dependencies, pool.map(lambda question: question(), questions)))


def _requirements(manifest: str, read: Read) -> bytes:
    return b"" if manifest.endswith(".toml") else read(manifest) or b""


def _npmrc(manifest: str, read: Read) -> bytes:
    """The nearest comes last, and so wins."""
    return b"\n".join(read(posixpath.join(folder, ".npmrc")) or b"" for folder in reversed(folders_above(manifest)))


def _judge(dependency: Dependency, answer: Answer) -> Lookup:
    subject = f'"{dependency.name}" in {dependency.path}'
    registry = "the registry that npm uses" if dependency.ecosystem == "npm" else "the indexes that pip uses"
    if answer.problem:
        return Lookup(dependency, "unreachable", f"{subject} could not be looked up: {answer.problem}.")
    if not answer.exists:
        return Lookup(dependency, "missing", f"{subject} is not in {registry}.")
    if answer.created is None:
        return Lookup(dependency, "found", f"{subject} is in {registry}, with no date.")
    days = max(0, (datetime.now(UTC) - answer.created).days)
    return Lookup(
        dependency, "young" if days < YOUNG_DAYS else "found", f"{subject} was first published {days} days ago."
    )


class _Tools:
    """pip and npm, run away from the project: an agent can write to its `.venv`, `node_modules` and `.npmrc`."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self._scratch = scratch
        outside = (folder for folder in os.get_exec_path() if not Path(folder).resolve().is_relative_to(root.resolve()))
        self._path = os.pathsep.join(filter(os.path.isabs, outside))

    def _run(self, command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"PATH": self._path, "COLUMNS": "1000", "PYTHONPATH": ""}
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            input="",
            capture_output=True,
            errors="replace",
            timeout=_TOOL_TIMEOUT_S,
        )

    def pip(self, *arguments: str) -> str:
        for program in (["pip"], ["pip3"], [sys.executable, "-I", "-m", "pip"]):
            with suppress(OSError, subprocess.TimeoutExpired):
                if (done := self._run([*program, *arguments], self._scratch)).returncode == 0:
                    return done.stdout
        return ""

    def npm(self, name: str, npmrc: bytes) -> Answer:
        if not _NPM_NAME.fullmatch(name):
            return Answer(exists=False)  # and npm would read it as a path, a repository or an option
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        (folder / "package.json").write_text("{}")
        (folder / ".npmrc").write_bytes(npmrc)
        limits = ["--fetch-retries=0", f"--fetch-timeout={TIMEOUT_S * 1000}", "--no-update-notifier", "--no-offline"]
        # With a tag, or a name such as `chart.tgz` would be a file.
        command = ["npm", "view", "--json", f"--cache={folder}/cache", *limits, "--", f"{name}@latest", "name", "time"]
        try:
            reply = leniently(parse_json, self._run(command, folder).stdout)
        except OSError:
            return Answer(problem="npm is not installed")
        except subprocess.TimeoutExpired:
            return Answer(problem="npm did not answer in time")
        code = dig(reply, "error.code")
        if code == "E404":
            return Answer(exists=False)
        if "error" in reply or not reply:  # only the code is shown: npm's message can hold a password
            return Answer(problem=f"npm failed with {code if re.fullmatch(r'[A-Z0-9_]+', str(code)) else 'an error'}")
        return Answer(exists=True, created=parse_date(dig(reply, "time.created")))
