"""The text of a new config."""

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
_BARE = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[a-z][a-z0-9_-]*")
_WIDTH = 100


class Choices(NamedTuple):
    template: Template
    goal: str | None
    worker: Agent
    reviewer: Agent
    checks: list[Check]
    found: Survey


def starter_config(choices: Choices) -> str:
    parts = [_goal(choices), _agents(choices), _checks(choices), _graph(choices), _protection(choices), _rails(choices)]
    return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"


def _goal(choices: Choices) -> Iterator[str]:
    yield f"# {choices.template.summary}."
    yield "# `nightrail lint` checks this file, `nightrail doctor` tries it, and `nightrail run` runs it."
    yield f"goal: {_yaml(choices.goal)}" if choices.goal else f"goal:  # {choices.template.question}"


def _agents(choices: Choices) -> Iterator[str]:
    yield "agents:"
    yield f"  worker: {_yaml(msgspec.to_builtins(choices.worker))}"
    yield f"  prover: {_yaml(msgspec.to_builtins(choices.reviewer))}  # reviews the work, and cannot edit it"


def _checks(choices: Choices) -> Iterator[str]:
    if choices.checks:
        yield "checks:  # in order, stopping at the first failure"
        yield from (f"  - {_yaml({'name': check.name, 'run': check.run})}" for check in choices.checks)
    elif choices.template.checks is None:
        yield "checks:  # none was found, so only the review judges the work. Add yours:"
        yield '  # - {name: test, run: "make test"}'


def _graph(choices: Choices) -> Iterator[str]:
    # The default graph ends in a judge, which the linter wants to be another model than the worker's.
    if choices.template.suits_default_graph and choices.worker != choices.reviewer:
        return
    yield "graph:"
    for name, keys in choices.template.graph.items():
        yield f"  {name}:"
        yield from (f"    {key}: {_yaml(value)}" for key, value in _after_checks(keys, choices).items())


def _after_checks(keys: Keys, choices: Choices) -> Keys:
    reviews_work = "of" in keys and choices.template.graph[str(keys["of"])]["role"] == "executor"
    if reviews_work and choices.checks:
        return keys | {"after": check_names(Loop(checks=choices.checks))[-1]}
    return keys


def _protection(choices: Choices) -> Iterator[str]:
    protect = choices.template.protect
    # With no tests yet, the work must be free to set up a test runner.
    if protect != "existing-tests" or choices.checks:
        yield f"protect: {_yaml(protect)}  # a pass that changes these files fails"
    if choices.template.checks is None:
        yield "no_weaker_tests: true  # a pass that removes assertions or skips tests fails"


def _rails(choices: Choices) -> Iterator[str]:
    found = choices.found
    forbidden = [*found.ci, *([] if choices.template.adds_migrations else found.migrations), *found.env_files]
    yield "rails:"
    yield f"  max_iterations: {choices.template.max_iterations}"
    yield f"  max_cost_usd: {DEFAULT_MAX_COST_USD:g}"
    yield "  # A change to one of these aborts the run."
    yield from _paths("forbidden_paths", forbidden)
    yield "  # So does one of these patterns, in an env file or in the environment."
    yield f"  prod_patterns: {_yaml(PROD_PATTERNS)}"
    yield from _paths("prod_env_files", [*Rails().prod_env_files, *found.env_files])


def _paths(key: str, paths: list[str]) -> list[str]:
    globs = list(dict.fromkeys(map(as_glob, paths)))
    line = f"  {key}: {_yaml(globs)}"
    return [line] if len(line) <= _WIDTH else [f"  {key}:", *(f"    - {_yaml(glob)}" for glob in globs)]


def _yaml(value: object) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items() if item is not None) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if _BARE.fullmatch(value):
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()
