"""The lint rules. Each module's `problems` looks at one side of a loop."""

from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from nightrail.config.findings import KeyPath, Level
from nightrail.core.graph import check_names, nodes_of
from nightrail.core.loop import Loop, Scope


class Problem(Struct, frozen=True):
    rule: str
    level: Level
    key: KeyPath
    message: str


def error(rule: str, key: KeyPath, message: str) -> Problem:
    return Problem(rule, "error", key, message)


def warning(rule: str, key: KeyPath, message: str) -> Problem:
    return Problem(rule, "warning", key, message)


def cycle_in(inputs: dict[str, list[str]]) -> list[str]:
    """One cycle, each name before the one that depends on it. Empty if there is none."""
    try:
        TopologicalSorter(inputs).prepare()
    except CycleError as found:
        return list(found.args[1])
    return []


def chain_of(names: list[str]) -> str:
    return " -> ".join(names if len(names) <= 20 else [*names[:10], "...", *names[-10:]])


def node_keys(loop: Loop) -> dict[str, KeyPath]:
    """Where in the config each node comes from."""
    keys: dict[str, KeyPath] = {name: ("graph", name) for name in nodes_of(loop)}
    if loop.graph is None:
        keys |= {"implement": ("agents", "worker"), "prove": ("agents", "prover")}
    return keys | {name: ("checks", index) for index, name in enumerate(check_names(loop))}


def path_rails(loop: Loop) -> dict[KeyPath, list[str]]:
    """The lists of globs that guard files."""
    rails: dict[KeyPath, list[str]] = {
        ("rails", "forbidden_paths"): loop.rails.forbidden_paths,
        ("rails", "prod_env_files"): loop.rails.prod_env_files,
        ("protect",): loop.protect if isinstance(loop.protect, list) else [],
    }
    if isinstance(loop.scope, Scope):
        return rails | {("scope", "free"): loop.scope.free, ("scope", "additive"): loop.scope.additive}
    return rails | {("scope",): loop.scope}
