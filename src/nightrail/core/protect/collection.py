"""Which test files the checks' runners pick up, as far as their command lines and pytest's `testpaths` say."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from nightrail.core.change import Read, read_text
from nightrail.core.formats import Table, array, dig, leniently, parse_ini
from nightrail.core.globs import lineage
from nightrail.core.protect.reach import Reach
from nightrail.core.protect.shell import Call, operands, options, resolve
from nightrail.core.protect.tools import ALIASES
from nightrail.core.source import Language, language_of


class _Runner(Struct, frozen=True):
    """The fields but the first are lists with spaces between."""

    language: Language
    valued: str = ""  # the options whose value is no place to look in
    verbs: str = ""
    default: str = "."  # where it looks when told nothing
    avoids: str = ""  # the folders that it does not enter
    excluding: str = ""  # the options that name more of those
    filters: bool = False  # an operand is any part of a path


_JEST = _Runner(
    "javascript",
    "-c --config -t --testNamePattern -w --maxWorkers --reporter --reporters --env --environment --project --shard",
    verbs="run",
    avoids="node_modules",
    filters=True,
)
_RUNNERS = {
    "pytest": _Runner(
        "python",
        "-k -m -n -p -c -o -r -W --cov --cov-report --cov-config --cov-fail-under --tb --maxfail --durations --timeout"
        " --deselect --rootdir --junitxml --basetemp --color --dist --import-mode",
        avoids=".* *.egg build dist node_modules venv",
        excluding="--ignore --ignore-glob",
    ),
    "unittest": _Runner("python", "-k -p --pattern -t --top-level-directory", verbs="discover"),
    "jest": _JEST,
    "vitest": _JEST,
    "mocha": _Runner("javascript", "-r --require -R --reporter -t --timeout -g --grep -u --ui --config --exit-code"),
    "node --test": _Runner("javascript", "-r --require --import --loader --test-reporter", avoids="node_modules"),
    "go test": _Runner("go", "-run -count -timeout -tags -p -coverprofile -coverpkg", "test", avoids=".* _* vendor"),
    "rspec": _Runner("ruby", "-f --format -r --require -t --tag -e -o --out -I --order --seed", default="spec"),
}
_JVM_BUILDS = ("mvn", "mvnw", "gradle", "gradlew")
_PYTEST_SECTIONS: list[tuple[str, Callable[[str], Table], str]] = [
    ("pytest.ini", parse_ini, "pytest"),
    ("pyproject.toml", tomllib.loads, "tool.pytest.ini_options"),
    ("pyproject.toml", tomllib.loads, "tool.pytest"),
    ("tox.ini", parse_ini, "pytest"),
    ("setup.cfg", parse_ini, "tool:pytest"),
]


class Collection:
    def __init__(self, commands: Sequence[str], before: Read, changed: list[str]) -> None:
        self._reach = Reach(commands, before, changed)
        self._searches = [
            (runner, call, list(self._places(name, runner, call)))
            for call in self._reach.calls
            if (name := _runner_name(call)) and (runner := _RUNNERS[name])
        ]
        self._builds_jvm = any(call.name in _JVM_BUILDS for call in self._reach.calls)

    def includes(self, path: str) -> bool:
        """True too where no runner of the file's language is known."""
        language = language_of(path)
        if language == "java" and self._builds_jvm:
            return "/src/" in f"/{path}"
        searches = [search for search in self._searches if search[0].language == language]
        return not searches or path in self._reach.scripts or any(_finds(path, *search) for search in searches)

    def _places(self, name: str, runner: _Runner, call: Call) -> Iterator[str]:
        valued = f"{runner.valued} {runner.excluding}".split()
        words = [word for word in operands(call.arguments, valued) if word not in ("$@", *runner.verbs.split())]
        if not words and name == "pytest":
            words = self._testpaths(call.folder)
        for word in words or runner.default.split():
            if re.search(r"[${(|]|^/", word):  # computed, so it could be anywhere
                yield ""
            elif name == "unittest" and "/" not in word and not word.endswith((".py", ".")):
                yield resolve(call.folder, word.replace(".", "/"))
                yield from (resolve(call.folder, f"{module}.py") for module in lineage(word.replace(".", "/")))
            elif runner.filters and word != ".":
                yield resolve(call.folder, f"*{word.removeprefix('./')}*")
            else:
                yield resolve(call.folder, word.partition(":")[0].removesuffix("..."))

    def _testpaths(self, folder: str) -> list[str]:
        for name, parse, section in _PYTEST_SECTIONS:
            config = leniently(parse, read_text(self._reach.read, resolve(folder, name)))
            if paths := array(dig(config, f"{section}.testpaths")):
                return " ".join(map(str, paths)).split()
        return []


def _runner_name(call: Call) -> str | None:
    program = ALIASES.get(call.name, call.name)
    return next((name for name in (program, *(f"{program} {a}" for a in call.arguments)) if name in _RUNNERS), None)


def _finds(path: str, runner: _Runner, call: Call, places: list[str]) -> bool:
    excluded = [resolve(call.folder, word) for word in options(call.arguments, runner.excluding.split())]
    for step in [*lineage(path), ""]:
        if any(fnmatchcase(step, place.replace("**/", "*")) for place in places):
            return True
        avoided = any(fnmatchcase(posixpath.basename(step), pattern) for pattern in runner.avoids.split())
        if avoided or any(fnmatchcase(step, pattern) for pattern in excluded):
            break
    return False
