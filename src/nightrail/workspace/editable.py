"""A virtual environment points at the user's folder, so in an unsandboxed worktree it would run the wrong code."""

import os
import re
from collections.abc import Iterator
from pathlib import Path


def _pointers(environment: Path) -> Iterator[Path]:
    """The files by which editable installs name their source."""
    for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
        yield from environment.glob(f"lib/python*/site-packages/{pattern}")


def _paths_in(project: Path) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w./-]){re.escape(str(project))}(?=[/'\"\s:]|$)")


def relocate(environment: Path, project: Path, worktree: Path) -> None:
    """Point a copy of a virtual environment, its scripts and its editable installs, at the worktree."""
    if not (environment / "pyvenv.cfg").is_file():
        return
    in_project = _paths_in(project)
    for path in (*environment.glob("bin/*"), *_pointers(environment)):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 1 << 20:
            text = os.fsdecode(path.read_bytes())
            if "\0" not in text and in_project.search(text):
                path.write_bytes(os.fsencode(in_project.sub(lambda _: str(worktree), text)))


def variables_for(project: Path, worktree: Path) -> dict[str, str]:
    """The environment's paths into the project, turned to the worktree."""
    in_project = _paths_in(project)
    names = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH")
    variables = {
        name: in_project.sub(lambda _: str(worktree), os.environ[name]) for name in names if name in os.environ
    }
    if "PATH" in variables:  # a program that was not carried is still to be found
        variables["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(variables), *os.get_exec_path()]))
    # An environment outside the project is not copied, so its editable installs must be outranked.
    sources = []
    for environment in dict.fromkeys(Path(folder).parent for folder in os.get_exec_path()):
        for pointer in () if environment.is_relative_to(project) else _pointers(environment):
            for match in re.finditer(rf"{in_project.pattern}([^'\"\n]*)", pointer.read_text(errors="replace")):
                target = Path(f"{worktree}{match[1]}")
                sources.append(str(target.parent if pointer.suffix == ".py" else target))  # a finder names packages
    if sources:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), *dict.fromkeys(sources)]))
    return variables
