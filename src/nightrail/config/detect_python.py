"""How a Python project runs its tests."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from nightrail.config.files import project_files, text_of
from nightrail.core.loop import Check

_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_MARKS = (*_SETTINGS, "setup.py", "manage.py", "pytest.ini")
_RUNNERS = {"uv.lock": "uv", "poetry.lock": "poetry"}


def python_checks(root: Path) -> Iterator[Check]:
    tests = [path for path in project_files(root) if _is_test(path)]
    wants_pytest = any((root / name).is_file() for name in ("pytest.ini", "conftest.py")) or any(
        "pytest" in text_of(root / name) for name in _SETTINGS
    )
    # A stray script deep in a project of another language is not its test suite.
    near_top = any(path.count("/") <= 1 for path in tests)
    if not wants_pytest and not near_top and not (tests and any((root / name).is_file() for name in _MARKS)):
        return
    if not wants_pytest and (root / "manage.py").is_file():
        yield Check(name="django-test", run=f"{_python(root)} manage.py test")
    elif not wants_pytest and (folder := _unittest_folder(root, tests)):
        top = " -t ." if (root / folder / "__init__.py").is_file() else ""
        yield Check(name="unittest", run=f"{_python(root)} -m unittest discover -s {shlex.quote(folder)}{top}")
    else:
        yield Check(name="pytest", run=f"{_pytest(root)} -q")


def python_tool(root: Path, tool: str) -> str:
    """The command for a tool: the project's own copy, where it has one."""
    environment, runner = _environment(root), _runner(root)
    if environment and (root / environment / "bin" / tool).exists():
        return f"{environment}/bin/{tool}"
    return f"{runner} {tool}" if runner and tool in text_of(root / "pyproject.toml") else tool


def _is_test(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.endswith(".py") and (name.startswith("test_") or name.endswith("_test.py") or name == "tests.py")


def _unittest_folder(root: Path, tests: list[str]) -> str | None:
    """The folder from which unittest finds every test. Given tests that it cannot find, it would pass."""
    folders = {path.rpartition("/")[0] or "." for path in tests}
    if len(folders) != 1 or not all(Path(path).name.startswith("test") for path in tests):
        return None
    sources = (text_of(root / path) for path in tests)
    plain = all("TestCase" in text and "pytest" not in text and "\ndef test" not in text for text in sources)
    return folders.pop() if plain else None


def _environment(root: Path) -> str | None:
    return next((name for name in (".venv", "venv", "env") if (root / name / "bin/python").exists()), None)


def _runner(root: Path) -> str | None:
    found = (tool for lock, tool in _RUNNERS.items() if (root / lock).is_file() and shutil.which(tool))
    return next((f"{tool} run" for tool in found), None)


def _python(root: Path) -> str:
    if environment := _environment(root):
        return f"{environment}/bin/python"
    return f"{runner} python" if (runner := _runner(root)) else "python3"


def _pytest(root: Path) -> str:
    """`python -m pytest` where it will work, since unlike `pytest` it can import a project that is not installed."""
    python, program = _python(root), shutil.which("pytest")
    if python == "python3" and program and Path(program).parent != Path(shutil.which(python) or "").parent:
        return 'PYTHONPATH=".${PYTHONPATH:+:$PYTHONPATH}" pytest'  # installed on its own, as by pipx
    return f"{python} -m pytest"
