"""Reading a Makefile into statements."""

import re

from nightrail.core.protect.recipes import Dialect, Statement

_MODIFIERS = r"(?P<modifiers>(?:(?:export|override|private) ){0,3})"
_ASSIGNMENT = re.compile(rf"{_MODIFIERS}(?P<name>[^\s:=+?!]++) ?(?P<operator>(?::{{1,3}}|[+?!])?=) ?(?P<value>.*)")
_DEFINE = re.compile(rf"{_MODIFIERS}define (?P<name>[^\s:=+?]++) ?(?P<operator>.*)(?P<value>)")
_RULE = re.compile(r"((?:\$\([^()]{0,200}+\)|[^:])++)(::?)([^;]*+);?(.*)")
_SWITCH_VARIABLES = {"SHELL", ".SHELLFLAGS", "MAKEFLAGS", "GNUMAKEFLAGS", "MAKE", ".RECIPEPREFIX", "PATH", "VPATH"}
_SWITCH_TARGETS = {".IGNORE", ".ONESHELL", ".POSIX", ".DEFAULT", ".EXPORT_ALL_VARIABLES", ".SECONDEXPANSION"}
_DEEPEST_CONDITION = 16


def _parse(text: str) -> list[Statement]:
    statements: list[Statement] = []
    conditions: list[str] = []
    rule: Statement | None = None
    lines = iter(text.replace("\\\n", " ").split("\n"))
    for raw in lines:
        context = " ".join(condition[:500] for condition in conditions[:_DEEPEST_CONDITION])
        if rule and raw.startswith("\t"):
            if (command := " ".join(raw.split())) and not command.lstrip("@").startswith("#"):
                rule.recipe.append(command)
                rule.context += f" {len(rule.recipe)}: {context}" if context else ""
            continue
        line = " ".join(re.split(r"(?<!\\)#", raw, maxsplit=1)[0].split())
        keyword, _, rest = line.partition(" ")
        if keyword in ("ifeq", "ifneq", "ifdef", "ifndef"):
            conditions.append(line)
        elif keyword == "else" and conditions:
            conditions[-1] = f"{line} after {conditions[-1][:500]}"
        elif keyword == "endif" and conditions:
            conditions.pop()
        elif not line:
            continue
        elif match := _ASSIGNMENT.fullmatch(line) or _DEFINE.fullmatch(line):
            rule, value = None, match["value"]
            if match.re is _DEFINE:
                value = "\n".join(iter(lambda: next(lines, "endef").strip(), "endef"))
            modifiers = f"{context} {match['modifiers']}{match['operator']}"
            statements.append(Statement("variable", match["name"], value, modifiers))
            if match["name"] in _SWITCH_VARIABLES or "export" in match["modifiers"]:
                statements.append(Statement("switch", "export", f"$({match['name']})"))
        elif keyword in ("include", "-include", "sinclude"):
            rule = None
            statements.append(Statement("include", "", rest, context))
        elif keyword in ("export", "unexport", "undefine"):
            statements.append(Statement("switch", keyword, " ".join(f"$({name})" for name in rest.split()), context))
        elif not line.startswith(("$(info", "$(warning", "$(error")):
            rule = _rule(line, context)
            statements.append(rule)
    return statements


def _rule(line: str, context: str) -> Statement:
    match = None if line.startswith(("$(eval", "$(foreach", "$(shell")) else _RULE.fullmatch(line)
    if not match:
        return Statement("switch", "", line, context)  # a function call can define anything
    name, prerequisites, command = match[1].strip(), match[3].strip(), match[4].strip()
    if name == ".PHONY":
        return Statement("phony", name, prerequisites)
    recipe = [command] if command else []
    return Statement("switch" if name in _SWITCH_TARGETS else "rule", name, prerequisites, context + match[2], recipe)


MAKE = Dialect(
    files=("GNUmakefile", "makefile", "Makefile"),
    parse=_parse,
    mention=r"(?:\$[({]?(?:call |value )?|ifn?def )([\w.-]++)",
    substitution=r"\$[({]([\w.-]++)[)}]",
)
