"""The linter: what is wrong with a loop whose every value has the right type."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from nightrail.config.findings import Finding, InvalidConfig
from nightrail.config.limits import MAX_ERRORS
from nightrail.config.load import Loaded, shown, validate
from nightrail.config.rules import Problem, agents, flow, keys, settings, wiring
from nightrail.core.graph import Graph
from nightrail.core.loop import Loop

__all__ = ["Finding", "lint", "require_sound"]


def lint(
    loop: Loop, *, loaded: Loaded | None = None, adapters: Collection[str] | None = None, root: Path | None = None
) -> list[Finding]:
    """Errors, then warnings. `loaded` adds file and line, `adapters` tests those names, `root` reads the folder."""
    if loaded is None or loaded.loop is not loop:
        try:
            loop = validate(loop)
        except InvalidConfig as error:
            return error.findings
    file = shown(loaded.path) if loaded else None
    findings = [
        Finding(problem.rule, problem.level, problem.message, loaded.line_of(problem.key) if loaded else None, file)
        for problem in dict.fromkeys(_until_enough(_problems(loop, adapters, root)))
    ]
    return sorted(findings, key=lambda finding: (finding.level != "error", finding.line or 0))


def require_sound(
    loop: Loop, *, loaded: Loaded | None = None, adapters: Collection[str] | None = None, root: Path | None = None
) -> list[Finding]:
    """The warnings of a loop that can run. Raises ConfigError for one that cannot."""
    findings = lint(loop, loaded=loaded, adapters=adapters, root=root)
    if errors := [finding for finding in findings if finding.level == "error"]:
        raise InvalidConfig(errors)
    return findings


def _until_enough(problems: Iterator[Problem]) -> Iterator[Problem]:
    errors = 0
    while errors < MAX_ERRORS and (problem := next(problems, None)):
        errors += problem.level == "error"
        yield problem


def _problems(loop: Loop, adapters: Collection[str] | None, root: Path | None) -> Iterator[Problem]:
    if too_large := list(wiring.sizes(loop)):
        yield from too_large
        return
    yield from agents.problems(loop, adapters)
    yield from (in_settings := list(settings.problems(loop)))
    yield from keys.problems(loop)
    if miswired := list(wiring.problems(loop)):
        yield from miswired
    else:
        yield from flow.problems(loop, Graph.of(loop))
    if root is not None and all(problem.rule != "L016" for problem in in_settings):
        from nightrail.config.rules import paths

        yield from islice(paths.problems(loop, root), MAX_ERRORS)  # each costs a walk of the project
