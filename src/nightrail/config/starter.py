"""The text of a new config, laid out as formatters leave it: the project's own checks may judge this file too."""

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import yaml

from nightrail.config.survey import PROD_PATTERNS, Survey, as_glob
from nightrail.config.templates import Keys, Template
from nightrail.core.graph import check_names
from nightrail.core.loop import DEFAULT_MAX_COST_USD, Agent, Check, Loop, Rails

# Words that no version of YAML reads as anything but text.
_BARE = re.compile(
    r"(?i)(?!(?:true|false|null|yes|no|on|off|y|n|\.inf|\.nan)\Z)[./]*[a-z](?:[\w./=,;()'?*&|-]| (?=\S))*", re.ASCII
)


class Choices(NamedTuple):
    template: Template
    goal: str | None
    worker: Agent
    reviewer: Agent
    checks: list[Check]
    found: Survey
    spec: str | None = None  # from the project's root


def starter_config(choices: Choices) -> str:
    parts = (part(choices) for part in (_goal, _agents, _checks, _graph, _protection, _workspace, _rails))
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def _goal(choices: Choices) -> Iterator[str]:
    yield f"# {choices.template.summary}."
    yield "# `nightrail lint` checks this file, `nightrail doctor` tries it, and `nightrail run` runs it."
    yield f"goal: {_yaml(choices.goal)}" if choices.goal else f"goal: # {choices.template.question}"


def _agents(choices: Choices) -> Iterator[str]:
    yield "agents:"
    yield from _block("worker", msgspec.to_builtins(choices.worker), "  ")
    yield "  # It reviews the work, and cannot edit it."
    yield from _block("prover", msgspec.to_builtins(choices.reviewer), "  ")


def _checks(choices: Choices) -> Iterator[str]:
    if choices.checks:
        yield "# In order, stopping at the first failure."
        yield "checks:"
        for check in choices.checks:
            first, *rest = (*_block("name", check.name), *_block("run", check.run))
            yield from (f"  - {first}", *(f"    {line}" for line in rest))
    elif choices.template.checks is None:
        yield "# No check was found, so only the review judges the work. Add yours:"
        yield "# checks:"
        yield "#   - run: make test"


def _graph(choices: Choices) -> Iterator[str]:
    # The default graph ends in a judge, which the linter wants to be another model than the worker's.
    if choices.template.suits_default_graph and choices.worker != choices.reviewer:
        return
    yield from _block("graph", {name: _after_checks(keys, choices) for name, keys in choices.template.graph.items()})


def _after_checks(keys: Keys, choices: Choices) -> Keys:
    reviews_plan = "of" in keys and choices.template.graph[str(keys["of"])]["role"] == "planner"
    if keys["role"] == "critic" and not reviews_plan and choices.checks:
        return keys | {"after": check_names(Loop(checks=choices.checks))[-1]}
    return keys


def _protection(choices: Choices) -> Iterator[str]:
    protect = choices.template.protect
    # With no tests yet, the work must be free to set up a test runner.
    if protect != "existing-tests" or choices.checks:
        yield "# A pass that changes these files fails."
        yield from _block("protect", protect)
    if choices.template.checks is None:
        yield "# A pass that removes assertions or skips tests fails."
        yield "no_weaker_tests: true"


def _workspace(choices: Choices) -> Iterator[str]:
    if choices.found.generated:
        yield "workspace:"
        yield "  # An install writes these, so a clean checkout would lack them."
        yield from _paths("carry", list(choices.found.generated))


def _rails(choices: Choices) -> Iterator[str]:
    found = choices.found
    forbidden = [*found.ci, *([] if choices.template.adds_migrations else found.migrations), *found.env_files]
    yield "rails:"
    yield f"  max_iterations: {choices.template.max_iterations}"
    yield f"  max_cost_usd: {DEFAULT_MAX_COST_USD:g}"
    yield "  # A change to one of these aborts the run."
    yield from _paths("forbidden_paths", [*forbidden, *filter(None, [choices.spec])])
    yield "  # So does one of these patterns, in an env file or in the environment."
    yield from _block("prod_patterns", PROD_PATTERNS, "  ")
    yield from _paths("prod_env_files", [*Rails().prod_env_files, *found.env_files])


def _paths(key: str, paths: list[str]) -> Iterator[str]:
    return _block(key, list(dict.fromkeys(map(as_glob, paths))), "  ")


def _block(key: str, value: object, indent: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        yield f"{indent}{key}:"
        for name, each in value.items():
            yield from _block(name, each, f"{indent}  ")
    elif isinstance(value, list) and value:
        yield f"{indent}{key}:"
        yield from (f"{indent}  - {_yaml(each)}" for each in value)
    elif value is not None:
        yield f"{indent}{key}: {_yaml(value)}"


def _yaml(value: object) -> str:
    """A value on one line. Quotes are avoided, since formatters differ on which to use."""
    if not isinstance(value, str):
        return str(value).lower()
    if _BARE.fullmatch(value):
        return value
    style = "'" if '"' in value and "'" not in value and value.isprintable() else '"'
    return yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize).strip()
