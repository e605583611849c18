"""`init`."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nightrail.cli.fitting import show
from nightrail.cli.templates import list_templates
from nightrail.cli.text import plain
from nightrail.config.templates import DEFAULT_TEMPLATE, SPEC_TEMPLATE, TEMPLATES, Template
from nightrail.core.errors import ConfigError
from nightrail.core.loop import CONFIG_NAMES, Agent, Check, Loop

if TYPE_CHECKING:
    from nightrail.config.starter import Choices


@click.command("init")
@click.option(
    "--template", type=click.Choice(list(TEMPLATES)), help=f"The kind of loop; {DEFAULT_TEMPLATE} by default."
)
@click.option(
    "--from-spec",
    "spec_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"Build what this file of the project describes, with the template {SPEC_TEMPLATE}.",
)
@click.option("--agent", help="Who does the work: ADAPTER[:MODEL], or a shell command with a space or slash.")
@click.option("--reviewer", help="Who reviews it, in the same form.")
@click.option("--goal", help="What the loop is to achieve.")
@click.option("--check", "commands", multiple=True, help="A check's command, in place of those found. Repeatable.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take the defaults.")
@click.option("--force", is_flag=True, help="Write even if the project has a config.")
def command(
    template: str | None,
    spec_file: Path | None,
    agent: str | None,
    reviewer: str | None,
    goal: str | None,
    commands: tuple[str, ...],
    yes: bool,
    force: bool,
) -> None:
    """Write nightrail.yaml, from the agents and checks that are found."""
    from nightrail.agents.registry import adapter_names
    from nightrail.config.find import find_project
    from nightrail.config.lint import require_sound
    from nightrail.config.load import parse, shown
    from nightrail.config.starter import Choices, starter_config
    from nightrail.config.survey import survey

    root, existing = find_project(Path.cwd())
    path = root / CONFIG_NAMES[0]
    if not force and (existing or os.path.lexists(path)):
        effect = "replace it" if existing in (path, None) else f"write {path.name}, which then takes its place"
        raise ConfigError(f"{shown(existing or path)} already exists. Use --force to {effect}.")

    asks = not yes and sys.stdin is not None and sys.stdin.isatty()
    spec = _spec_in(root, spec_file) if spec_file else None
    if spec:
        template = template or SPEC_TEMPLATE
        goal = f"{goal or 'Build all that the spec requires.'} The spec is the file {spec}. Read it first."
    chosen = TEMPLATES[template or _template(asks)]
    goal = goal or _answer(asks, chosen.question, chosen.goal or "") or None
    worker, prover = _agents(asks, agent, reviewer)
    choices = Choices(chosen, goal, worker, prover, _checks(asks, chosen, commands, root), survey(root), spec)
    text = starter_config(choices)
    loop = parse(text)[0]
    adapters = adapter_names(loop)
    for name in (worker.adapter, prover.adapter):
        if name not in adapters and (program := shutil.which(name)):
            raise ConfigError(
                f'there is no adapter "{name}". To run that program as an agent, give its path: {program}'
            )
    require_sound(loop, adapters=adapters)
    if asks:
        click.confirm(plain(f"\n{text}\nWrite this to {shown(path)}?"), default=True, abort=True)
    path.write_text(text, encoding="utf-8")

    click.echo(plain(f"Wrote {shown(path)}"))
    for label, value in _summary(choices):
        click.echo(plain(f"  {label:9} {value}"))
    if existing and existing != path:
        _warn(f"{shown(existing)} is no longer read, since {path.name} comes first.")
    for warning in (*_gaps(choices), *_production_matches(loop, choices, root)):
        _warn(warning)
    click.echo("Next: nightrail doctor, then nightrail run" + ("" if goal else ' --goal "..."'))


def _spec_in(root: Path, file: Path) -> str:
    from nightrail.config.files import text_of

    place = file.resolve()
    if not place.is_relative_to(root.resolve()):
        raise ConfigError(f"{file} is outside the project, where no rail can guard it. Copy it into {root}.")
    if not text_of(place).strip():
        raise ConfigError(f"{file} is empty, or cannot be read.")
    return place.relative_to(root.resolve()).as_posix()


def _answer(asks: bool, question: str, default: str) -> str:
    return str(click.prompt(question, default=default, show_default=bool(default))).strip() if asks else default


def _template(asks: bool) -> str:
    if not asks:
        return DEFAULT_TEMPLATE
    list_templates()
    return str(click.prompt("Template", DEFAULT_TEMPLATE, type=click.Choice(list(TEMPLATES)), show_choices=False))


def _agents(asks: bool, agent: str | None, reviewer: str | None) -> tuple[Agent, Agent]:
    from nightrail.config.detect import PROGRAMS, agent_named, installed_agents

    installed = installed_agents()
    agent = agent or _answer(asks, "Worker", [*installed, *PROGRAMS][0])
    worker = agent_named(agent)
    # Whoever tries the mock wants to spend nothing.
    others = [name for name in installed if worker.adapter not in (name, "mock")]
    return worker, agent_named(reviewer or _answer(asks, "Reviewer", [*others, agent][0]))


def _checks(asks: bool, template: Template, commands: tuple[str, ...], root: Path) -> list[Check]:
    from nightrail.config.detect import detect_checks

    if commands:
        return [Check(run=run) for run in commands]
    if template.checks is not None:
        return list(template.checks)
    if found := detect_checks(root):
        return found
    run = _answer(asks, "No check was found. Which command runs the tests? (Enter for none)", "")
    return [Check(name="test", run=run)] if run else []


def _summary(choices: "Choices") -> Iterator[tuple[str, str]]:
    for label, agent in ("worker", choices.worker), ("reviewer", choices.reviewer):
        yield label, " ".join(filter(None, (agent.adapter, agent.model, agent.command)))
    yield from (("check", check.run) for check in choices.checks)
    yield from (("carry", path) for path in choices.found.generated)


def _gaps(choices: "Choices") -> Iterator[str]:
    from nightrail.config.detect import PROGRAMS, installed_agents

    installed = installed_agents()
    for adapter in dict.fromkeys((choices.worker.adapter, choices.reviewer.adapter)):
        if adapter in PROGRAMS and adapter not in installed:
            found = "" if installed else f" None of {', '.join(PROGRAMS.values())} is."
            yield f"{PROGRAMS[adapter]} is not on the PATH.{found} Install it and log in, or edit `agents`."
    if choices.worker == choices.reviewer:
        yield "the same agent works and reviews. Another tool or model as `prover` would catch more."
    if not choices.checks and choices.template.checks is None:
        yield "no check was found, so only a review will judge the work. Add your test command under `checks`."


def _production_matches(loop: Loop, choices: "Choices", root: Path) -> Iterator[str]:
    from nightrail.config.files import text_of
    from nightrail.core.interlocks import check_interlocks
    from nightrail.core.path_policy import PathPolicy

    files = [(name, text_of(root / name).replace("\0", "")) for name in choices.found.env_files]
    variables = [(f"the variable {name}", value) for name, value in os.environ.items()]
    policy = PathPolicy(loop)
    for setting in files + variables:
        if abort := check_interlocks(loop.rails.prod_patterns, [setting], policy, []):
            yield f"{abort.reason}, so a run would abort. Point it elsewhere, or narrow rails.prod_patterns."


def _warn(text: str) -> None:
    show(f"{click.style('warning', fg='yellow')}: {plain(text)}", err=True)
