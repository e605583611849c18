"""The part of a Makefile or justfile that decides what some targets run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from nightrail.core.change import Read, read_text
from nightrail.core.protect.layout import names_a_check
from nightrail.core.protect.shell import resolve

_LONGEST_VALUE = 2_000
_LONGEST_EXPANSION = 16_000
_DEEPEST = 8


class Statement(Struct):
    # A switch bears on every target.
    kind: Literal["rule", "variable", "switch", "include", "phony"]
    name: str
    value: str  # a rule's prerequisites; a variable's value
    context: str = ""  # the conditions around it, and its modifiers
    recipe: list[str] = []


class Dialect(Struct, frozen=True):
    files: tuple[str, ...]  # in the order that the tool tries them
    parse: Callable[[str], list[Statement]]
    mention: str  # finds the names of the variables that a text uses
    substitution: str  # matches a plain use of a variable


class _Book:
    """One tree's recipe file, with those that it includes."""

    def __init__(self, dialect: Dialect, read: Read, folder: str, files: Sequence[str], changed: Sequence[str]) -> None:
        self._dialect, self._read, self._folder, self._changed = dialect, read, folder, changed
        self.main = next((path for path in files if read(path) is not None), None)
        self.texts: dict[str, list[Statement]] = {}
        self._statements: list[Statement] = []
        self._values = {"MAKE": "make", "CURDIR": "."}
        if self.main:
            self._load(self.main, 0)
        self.phony = {name for each in self._of("phony") for name in self.expand(each.value).split()}
        self.rules: dict[str, list[Statement]] = defaultdict(list)
        for rule in self._of("rule"):
            for target in self.expand(rule.name).split():
                self.rules[target].append(rule)

    def _load(self, path: str, depth: int) -> None:
        self.texts[path] = self._dialect.parse(read_text(self._read, path))
        for statement in self.texts[path]:
            self._statements.append(statement)
            if statement.kind == "variable":
                earlier = self._values.get(statement.name, "") + " " if statement.context.endswith("+=") else ""
                self._values[statement.name] = (earlier + statement.value)[:_LONGEST_VALUE]
            elif statement.kind == "include" and depth < _DEEPEST:
                for included in self._included(statement):
                    if included not in self.texts:
                        self._load(included, depth + 1)

    def _included(self, statement: Statement) -> Iterator[str]:
        for word in self.expand(statement.value).split():
            pattern = resolve(self._folder, word.rstrip(")"))
            # A tree cannot be listed from here, so a wildcard finds changed files only.
            yield from (path for path in self._changed if fnmatchcase(path, pattern)) if "*" in word else [pattern]

    def _of(self, kind: str) -> list[Statement]:
        return [statement for statement in self._statements if statement.kind == kind]

    def expand(self, text: str) -> str:
        for _ in range(_DEEPEST):
            short = text[:_LONGEST_EXPANSION]
            text = re.sub(self._dialect.substitution, lambda use: self._values.get(use[1], use[0]), short)
            if text == short:
                break
        return text

    def default_goals(self) -> list[str]:
        first = next((name for name in self.rules if not name.startswith(".") and "%" not in name), "")
        return self.expand(self._values.get(".DEFAULT_GOAL", first)).split()

    def needed_by(self, goals: Sequence[str]) -> dict[str, list[Statement]]:
        """The statements that bear on the goals, under a heading each."""
        patterns = [name for name in self.rules if "%" in name]
        needed = {"switches": self._of("switch")}
        pending = list(goals or self.default_goals())
        while pending:
            target = pending.pop()
            if f"target {target}" in needed:
                continue
            rules = needed[f"target {target}"] = self.rules.get(target, [])
            pending += [name for rule in rules for name in self.expand(rule.value).split()]
            if "%" not in target and target not in self.phony and not any(rule.recipe for rule in rules):
                pending += [name for name in patterns if fnmatchcase(target, name.replace("%", "*"))]
        variables = defaultdict(list)
        for variable in self._of("variable"):
            variables[variable.name].append(variable)
        users = [statement for statements in needed.values() for statement in statements]
        while users:
            user = users.pop()
            for name in re.findall(self._dialect.mention, " ".join([user.value, user.context, *user.recipe])):
                if f"variable {name}" not in needed:
                    needed[f"variable {name}"] = variables[name]
                    users += variables[name]
        return needed


class Plan:
    """What `make GOALS` or `just GOALS` would run at the start."""

    def __init__(
        self, dialect: Dialect, before: Read, folder: str, file: str | None, goals: Sequence[str], changed: list[str]
    ) -> None:
        files = [resolve(folder, name) for name in ([file] if file else dialect.files)]
        self._open: Callable[[Read], _Book] = lambda read: _Book(dialect, read, folder, files, changed)
        self._folder, self._goals, self._files, self._changed = folder, goals, files, set(changed)
        self._old = self._open(before)
        self._needed = self._old.needed_by(goals)

    def commands(self) -> Iterator[str]:
        for statements in self._needed.values():
            for line in (line for statement in statements for line in statement.recipe):
                yield self._old.expand(line).lstrip("@-+ ").replace("$$", "$")

    def altered(self, after: Read) -> dict[str, str]:
        if self._old.main is None:
            return {}  # writing the first one is the task
        unlisted = (goal for goal in self._goals if names_a_check(goal) and goal not in self._old.phony)
        stand_ins = self._changed.intersection(resolve(self._folder, goal) for goal in unlisted)
        found = {
            path: "a file named like the check's target makes it up to date"
            for path in stand_ins
            if after(path) is not None
        }
        if self._changed.isdisjoint([*self._files, *self._old.texts]):
            return found
        new = self._open(after)
        if new.main and new.main != self._old.main and after(self._old.main) is not None:
            return found | {new.main: f"it shadows {posixpath.basename(self._old.main)}, which a check runs"}
        needed = new.needed_by(self._goals)
        headings = [name for name in self._needed | needed if self._needed.get(name, []) != needed.get(name, [])]
        headings += [f"target {name}" for name in sorted(self._old.phony - new.phony) if needed.get(f"target {name}")]
        if not headings:
            return found
        # Of several edited files, blame those that hold a differing statement; failing that, an include was changed.
        edited = self._changed.intersection([*self._old.texts, *new.texts])
        blamed = [
            path
            for path in edited
            if _held(self._old, self._needed, headings, path) != _held(new, needed, headings, path)
        ]
        return found | dict.fromkeys(blamed or edited, f"it changes what a check runs: {', '.join(headings[:3])}")


def _held(book: _Book, needed: dict[str, list[Statement]], headings: list[str], path: str) -> list[Statement]:
    wanted = {id(statement) for heading in headings for statement in needed.get(heading, [])}
    return [statement for statement in book.texts.get(path, []) if id(statement) in wanted]
