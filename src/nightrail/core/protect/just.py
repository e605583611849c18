"""Reading a justfile into statements."""

import re

from nightrail.core.protect.recipes import Dialect, Statement

_ASSIGNMENT = re.compile(r"(export |alias )?([\w-]++) ?:= ?(.*)")
_RECIPE = re.compile(r"@?([\w-]++)([^:]*+):(.*)")


def _parse(text: str) -> list[Statement]:
    statements: list[Statement] = []
    attributes: list[str] = []
    for raw in text.replace("\\\n", " ").split("\n"):
        line = " ".join(raw.split())
        if not line or (line.startswith("#") and not line.startswith("#!")):
            continue
        if raw[0].isspace() and statements:
            statements[-1].recipe.append(line)
        elif line.startswith("["):
            attributes += [] if line.startswith(("[doc", "[group", "[private")) else [line]
        elif line.startswith(("import ", "import? ")):
            statements.append(Statement("include", "", line.partition(" ")[2].strip("'\"")))
        elif (match := _ASSIGNMENT.fullmatch(line)) and match[1] != "export ":
            statements.append(Statement("rule" if match[1] else "variable", match[2], match[3].strip("'\"")))
        elif not line.startswith(("set ", "export ")) and (match := _RECIPE.fullmatch(line)):
            dependencies = " ".join(re.sub(r"[()]", " ", match[3].partition("#")[0]).split())
            statements.append(Statement("rule", match[1], dependencies, " ".join([*attributes, match[2].strip()])))
            attributes = []
        elif not line.startswith("mod "):
            statements.append(Statement("switch", "", line))
    return statements


JUST = Dialect(
    files=("justfile", "Justfile", ".justfile"),
    parse=_parse,
    mention=r"[\w-]++",
    substitution=r"\{\{ ?([\w-]++) ?\}\}",
)
