"""A virtual environment points at the user's folder, so in an unsandboxed worktree it would run the wrong code."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from nightrail.workspace.places import find_program

ASK_FOR_SITES = "import site; print(site.getusersitepackages(), *site.getsitepackages(), sep=chr(10))"


def _sites(environment: Path) -> Iterator[Path]:
    return environment.glob("lib/python*/site-packages")


def _pointers(sites: Iterable[Path]) -> list[Path]:
    """The files by which editable installs name their source."""
    return [
        path for site in sites for pattern in ("*.pth", "*.egg-link", "_*editable*.py") for path in site.glob(pattern)
    ]


def _outside_sites(project: Path, commands: Iterable[str]) -> list[Path]:
    """Where the Pythons that the commands may start keep their packages."""
    named = (
        os.path.expanduser(os.path.expandvars(word))
        for command in commands
        for word in re.findall(r"[^\s'\"=;&|(]+/bin(?=/)", command)
    )
    sites = [site for folder in (*os.get_exec_path(), *named) for site in _sites((project / folder).resolve().parent)]
    # Only the interpreter knows of the user's own site, or of what lies behind a shim.
    if python := find_program("python3", os.environ):
        with suppress(OSError, subprocess.SubprocessError):
            asked = subprocess.run(
                [python, "-I", "-c", ASK_FOR_SITES], cwd=project, capture_output=True, text=True, timeout=30
            )
            sites += map(Path, asked.stdout.splitlines())
    return [site for site in dict.fromkeys(sites) if not site.is_relative_to(project)]


def turned(text: str, project: Path, worktree: Path) -> str:
    """The text, with each path into the project leading into the worktree instead."""
    return _paths_in(project).sub(lambda _: str(worktree), text)


def _paths_in(project: Path) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./-]){re.escape(str(project))}(?=[/'\"\s:]|$)")


def relocate(environment: Path, project: Path, worktree: Path) -> None:
    """Point a copy of a virtual environment, its scripts and its editable installs, at the worktree."""
    if not (environment / "pyvenv.cfg").is_file():
        return
    for path in (*environment.glob("bin/*"), *_pointers(_sites(environment))):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 1 << 20:
            text = os.fsdecode(path.read_bytes())
            if "\0" not in text and str(project) in text:
                path.write_bytes(os.fsencode(turned(text, project, worktree)))


def variables_for(project: Path, worktree: Path, commands: Iterable[str]) -> dict[str, str]:
    """The environment's paths into the project, turned to the worktree."""
    in_project = _paths_in(project)
    names = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH")
    variables = {name: turned(os.environ[name], project, worktree) for name in names if name in os.environ}
    if "PATH" in variables:  # a program that was not carried is still to be found
        variables["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(variables), *os.get_exec_path()]))
    # An environment outside the project is not copied, so its editable installs must be outranked.
    sources = []
    for pointer in _pointers(_outside_sites(project, commands)):
        for match in re.finditer(rf"{in_project.pattern}([^'\"\n]*)", pointer.read_text(errors="replace")):
            target = Path(f"{worktree}{match[1]}")
            sources.append(str(target.parent if pointer.suffix == ".py" else target))  # a finder names packages
    if sources:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), *dict.fromkeys(sources)]))
    return variables
