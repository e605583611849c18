"""Following the checks' commands, in the start tree, to everything that defines them."""

import posixpath
import re
import tomllib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property

from msgspec.structs import replace

from nightrail.core.change import Read, read_text
from nightrail.core.formats import Table, array, dig, leniently, parse_commented_json, parse_ini, parse_json, table
from nightrail.core.globs import lineage
from nightrail.core.protect import npm
from nightrail.core.protect.just import JUST
from nightrail.core.protect.layout import is_test, names_a_check
from nightrail.core.protect.make import MAKE
from nightrail.core.protect.recipes import Dialect, Plan
from nightrail.core.protect.scripts import Role, is_shell, program_role, role_by_name, shell_role
from nightrail.core.protect.shell import Call, calls, operands, options, resolve, unwrap
from nightrail.core.protect.tools import ALIASES, CONFIG_OPTIONS, LINTERS, RUNNERS, Tool, config_names

_SOURCES = (".", "source")
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", *_SOURCES)
_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|deno|bun|ruby|perl|coverage")
_INTERPRETER_OPTIONS = ("-W", "-X", "-I", "-r", "--require", "--import", "--loader", "--source", "--rcfile")
_FOLDER_OPTIONS = ("-C", "--directory", "--working-directory")
_FILE_OPTIONS = ("-f", "--file", "--makefile", "--justfile")
_MOST_CALLS = 5_000  # `cd sub && make` in a loop of links never repeats a call


class Reach:
    def __init__(self, commands: Sequence[str], before: Read, changed: list[str]) -> None:
        self.folders = {""}  # where the commands run
        self.tools: set[str] = set()
        self.calls: set[Call] = set()
        self.package_scripts: dict[str, set[str]] = defaultdict(set)
        self.plans: list[Plan] = []
        self._configs: set[str] = set()
        self._roles: dict[Role, set[str]] = defaultdict(set)
        self._examined: set[str] = set()
        self._changed = changed
        # A word of a command can be anything.
        self.read = cache(lambda path: before(path) if path[:1] not in "/" and path.isprintable() else None)
        pending = deque(call for command in commands for call in calls(command, ""))
        while pending and len(self.calls) < _MOST_CALLS:
            if (call := pending.popleft()) not in self.calls:
                self.calls.add(call)
                # `make run | diff - out` examines what the recipe starts; `make test | grep ok` is still a check.
                passed_down = call.observed and not any(map(names_a_check, (call.program, *call.arguments)))
                pending += (replace(inner, observed=True) if passed_down else inner for inner in self._follow(call))
        self.scripts = self._roles["check"] | (self._roles["verdict"] - self._examined)
        self.self_tests = self._roles["self-test"]

    @cached_property
    def configured(self) -> list[Tool]:
        """The tools whose settings are protected."""
        return [*RUNNERS.values(), *(tool for name, tool in LINTERS.items() if name in self.tools)]

    def is_config(self, path: str) -> bool:
        return path in self._configs or bool(self._config_name.match(posixpath.basename(path)))

    @cached_property
    def _config_name(self) -> re.Pattern[str]:
        return config_names(self.configured)

    def _follow(self, call: Call) -> Iterator[Call]:
        self.folders.add(call.folder)
        program = re.sub(r"(?<=.)@.*", "", call.name)  # npx eslint@9
        subcommand = " ".join([program, *[word for word in operands(call.arguments) if word[:1] != "+"][:1]])
        name = ALIASES.get(program, program)
        for tool in {name, ALIASES.get(subcommand, subcommand)} & (RUNNERS.keys() | LINTERS.keys()):
            self.tools.add(tool)
            self._configs.update(resolve(call.folder, path) for path in options(call.arguments, CONFIG_OPTIONS))
        if "/" in call.program:
            yield from self._script(call, call.program, by_shell=False)
        if name in _SHELLS:
            yield from self._shell(call)
        elif name in npm.CLIENTS and (request := npm.request(call)):
            yield from self._package_scripts(request)
        elif _INTERPRETER.fullmatch(name):
            yield from self._interpreter(call)
        elif name in ("make", "just"):
            yield from self._recipes(call, MAKE if name == "make" else JUST)
        elif name == "tox":
            yield from (inner for line in self._tox_commands(call.folder) for inner in calls(line, call.folder))
        elif name == "concurrently":
            for command in operands(call.arguments):
                yield from calls(re.sub(r"^(p?npm|yarn):", r"\1 run ", command), call.folder)
        elif name == "tsc":
            projects = options(call.arguments, ("-p", "--project")) or operands(call.arguments) or ["."]
            self._typescript([resolve(call.folder, project) for project in projects])

    def _shell(self, call: Call) -> Iterator[Call]:
        inline = any(re.fullmatch("-[a-z]{0,4}c", argument) for argument in call.arguments[:3])
        for first in operands(call.arguments, ("-o", "-eo", "-euo", "-euxo"))[:1]:
            yield from calls(first, call.folder) if inline else self._script(call, first, by_shell=True)

    def _interpreter(self, call: Call) -> Iterator[Call]:
        words = [word for word in operands(call.arguments, _INTERPRETER_OPTIONS) if word != "run"]
        if not words or words[0] in options(call.arguments, ("-c", "-e", "--eval")):
            return
        if words[0] not in options(call.arguments, ("-m",)):
            yield from self._script(call, words[0], by_shell=False)
            return
        if module := unwrap(call.folder, call.arguments[call.arguments.index(words[0]) :], call.observed):
            yield from self._script(module, words[0].replace(".", "/") + ".py", by_shell=False)
            yield module

    def _script(self, call: Call, word: str, *, by_shell: bool) -> Iterator[Call]:
        path = resolve(call.folder, word)
        if self.read(path) is None:
            return
        text = read_text(self.read, path)
        in_shell = by_shell or is_shell(path, text)
        if in_shell:
            role = shell_role(path, text, observed=call.observed, sourced=call.program in _SOURCES)
        else:
            arguments = call.arguments[call.arguments.index(word) + 1 :] if word in call.arguments else call.arguments
            named = role_by_name(path, observed=call.observed)
            role = named or program_role(path, text, arguments, self.read)
        self._roles[role].add(path)
        if call.observed:
            self._examined.add(path)
        if in_shell and role != "program":
            for inner in calls(text, call.folder, posixpath.dirname(path)):
                # Whatever a test starts is under test, wherever it lives.
                yield replace(inner, observed=inner.observed or is_test(path))

    def _recipes(self, call: Call, dialect: Dialect) -> Iterator[Call]:
        folder = resolve(call.folder, posixpath.join("", *options(call.arguments, _FOLDER_OPTIONS)))
        file = next(iter(options(call.arguments, _FILE_OPTIONS)), None)
        words = operands(call.arguments, _FOLDER_OPTIONS + _FILE_OPTIONS)
        goals = [word for word in words if "=" not in word and not word.isdigit()]
        plan = Plan(dialect, self.read, folder, file, goals, self._changed)
        self.plans.append(plan)
        for command in plan.commands():
            yield from calls(command, folder)

    def _package_scripts(self, request: npm.Request) -> Iterator[Call]:
        nearest = self._up_to_package(request.folder)
        for folders in self._members(request.members) if request.members else [nearest]:
            scripts = table(self._parsed(resolve(folders[-1], "package.json"), parse_json).get("scripts"))
            names = [name for name in scripts if any(fnmatchcase(name, wanted) for wanted in request.scripts)]
            hooked = [hook + name for name in names for hook in ("pre", "", "post")]
            for folder in folders:  # a new package.json on the way would be found first
                self.package_scripts[resolve(folder, "package.json")].update(hooked)
            for name in hooked:
                yield from calls(str(scripts.get(name, "")), folders[-1])
            if not names and request.otherwise:
                yield request.otherwise

    def _up_to_package(self, start: str) -> list[str]:
        folders = []
        for folder in [*lineage(start), ""]:
            folders.append(folder)
            if self.read(resolve(folder, "package.json")) is not None:
                break
        return folders

    def _members(self, selectors: Sequence[str]) -> Iterator[list[str]]:
        """The selected workspace packages that hold a change: no other can have been weakened."""
        for folder in sorted({folder for path in self._changed for folder in lineage(posixpath.dirname(path))}):
            manifest = self._parsed(f"{folder}/package.json", parse_json)
            if manifest and npm.selects(selectors, folder, str(manifest.get("name"))):
                yield [folder]

    def _tox_commands(self, folder: str) -> Iterator[str]:
        sections = self._parsed(resolve(folder, "tox.ini"), parse_ini).values()
        lines = [value for section in sections for key, value in section.items() if key.startswith("commands")]
        own = self._parsed(resolve(folder, "tox.toml"), tomllib.loads)
        config = own or table(dig(self._parsed(resolve(folder, "pyproject.toml"), tomllib.loads), "tool.tox"))
        for environment in [config.get("env_run_base"), *table(config.get("env")).values()]:
            lines += [" ".join(map(str, array(command))) for command in array(dig(environment, "commands"))]
        for line in lines:
            unconditional = re.sub(r"(?m)^[\w,!{}-]++: ", "", line)
            yield re.sub(r"\{env_?python\}", "python", re.sub(r"\{tox(?:inidir|_root)\}", ".", unconditional))

    def _typescript(self, projects: Iterable[str]) -> None:
        pending = list(projects)
        while pending:
            project = pending.pop()
            path = project if project.endswith(".json") else resolve(project, "tsconfig.json")
            if path in self._configs or self.read(path) is None:
                continue
            self._configs.add(path)
            config, folder = self._parsed(path, parse_commented_json), posixpath.dirname(path)
            bases = (str(base).removesuffix(".json") + ".json" for base in array(config.get("extends")))
            references = (str(dig(reference, "path")) for reference in array(config.get("references")))
            pending += [resolve(folder, other) for other in (*bases, *references)]

    def _parsed(self, path: str, parse: Callable[[str], Table]) -> Table:
        return leniently(parse, read_text(self.read, path))
