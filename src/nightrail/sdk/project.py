"""From what a caller gives, a file or objects, to a loop that can run."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from nightrail.agents.registry import adapter_names
from nightrail.config.find import find_project, root_of
from nightrail.config.lint import Finding, require_sound
from nightrail.config.load import Loaded, load, validate
from nightrail.core.errors import ConfigError
from nightrail.core.events import Origin
from nightrail.core.graph import KINDS, nodes_of
from nightrail.core.loop import Agent, Check, Loop

NO_ORIGIN = Origin()
Place = str | os.PathLike[str]
Source = Loop | Loaded | Place | None


class Project(NamedTuple):
    root: Path
    loop: Loop
    origin: Origin
    warnings: list[Finding]


def open_project(
    source: Source, cwd: Place | None, adapters: Collection[str] = (), origin: Origin = NO_ORIGIN
) -> Project:
    root = root_of(cwd)
    if source is None:
        source = find_project(root)[1] or (Loop() if origin.checks else None)
    if source is None:
        raise ConfigError(
            f"there is no nightrail.yaml in {root}. Write one with `nightrail init`, "
            'or give all that a run needs: nightrail run --goal "..." --check "..."'
        )
    if isinstance(source, str | os.PathLike):
        source = load(Path(cwd or "", source).absolute())
    loaded = source if isinstance(source, Loaded) else None
    loop = _overridden(source.loop if isinstance(source, Loaded) else validate(source), origin)
    warnings = require_sound(loop, loaded=loaded, adapters=adapter_names(loop) | set(adapters))
    loop = structs.replace(loop, name=loop.name or root.name, goal=origin.goal or loop.goal)
    return Project(root, loop, structs.replace(origin, config=loaded and str(loaded.path)), warnings)


def _overridden(loop: Loop, origin: Origin) -> Loop:
    """`--check` adds to the checks, and `--agent` takes the place of every writer's agent."""
    if origin.checks:
        loop = structs.replace(loop, checks=[*loop.checks, *(Check(run=command) for command in origin.checks)])
    if origin.agent or (origin.checks and loop.graph is None and not loop.agents):
        agent = _agent(loop, origin.agent)
        writers = {node.agent for node in nodes_of(loop).values() if KINDS[node.role] == "writer" and node.agent}
        loop = structs.replace(loop, agents=loop.agents | dict.fromkeys(writers, agent))
    return loop


def _agent(loop: Loop, given: str | None) -> Agent:
    """One of the config's agents, ADAPTER, ADAPTER:MODEL or a command; by default, the best that is installed."""
    from nightrail.config.detect import agent_named, installed_agents, none_installed

    given = given or next(iter(installed_agents()), None)
    if given is None:
        raise ConfigError(f"{none_installed()}. Install one, or give a command: --agent")
    if given in loop.agents:
        return structs.replace(loop.agents[given], fallback=None, escalate=None)
    return agent_named(given)


def require_goal(project: Project) -> None:
    if not (project.loop.goal or "").strip():
        raise ConfigError('there is no goal. Add `goal:` to the config, or give one: --goal "..."')
