"""`route`: which agent should do a loop's writing?"""

import math
from collections.abc import Collection, Sequence
from typing import Unpack

from msgspec import structs

from nightrail.config.detect import installed_agents
from nightrail.core.errors import ConfigError
from nightrail.core.events import Origin
from nightrail.core.graph import KINDS, nodes_of
from nightrail.engine.context import Hooks
from nightrail.sdk.blocking import Options, hooks_of
from nightrail.sdk.comparison import Comparison, Score, compare, require_budget
from nightrail.sdk.project import Place, Project, Source, open_project, require_goal

AS_CONFIGURED = "as configured"
DEFAULT_VARIANTS, DEFAULT_BUDGET_USD = 4, 5.0
TIERS = {"claude-code": ("sonnet", "haiku", "opus")}  # other tools have no lasting names for theirs


def route(
    loop: Source = None,
    *,
    agents: Sequence[str] = (),
    variants: int | None = None,
    repeat: int = 1,
    max_cost_usd: float = DEFAULT_BUDGET_USD,
    **options: Unpack[Options],
) -> Comparison:
    """Run a loop as it is, and with each of `agents` (or else the installed ones) as its writer. Best first."""
    hooks = hooks_of(options)
    mixes = mixes_of(loop, agents, variants, hooks.adapters, options.get("cwd"), options.get("goal"))
    return route_with(hooks, mixes, repeat, max_cost_usd)


def mixes_of(
    source: Source,
    agents: Sequence[str],
    most: int | None,
    adapters: Collection[str] = (),
    cwd: Place | None = None,
    goal: str | None = None,
) -> dict[str, Project]:
    """By the `--agent` that makes each. Reviewers stay, or the most lenient one would win."""
    if most is not None and most < 2:
        raise ConfigError("variants must be at least 2")
    own = open_project(source, cwd, adapters, Origin(goal=goal))
    require_goal(own)
    if not any(KINDS[node.role] == "writer" and node.agent for node in nodes_of(own.loop).values()):
        raise ConfigError(
            "the loop has no writer with an `agent`, so there is nothing to swap. Compare configs with: bench"
        )
    mixes = {AS_CONFIGURED: own}
    for given in agents or _installed():
        mix = open_project(source, cwd, adapters, Origin(goal=goal, agent=given))
        if all(mix.loop != other.loop for other in mixes.values()):
            mixes[given] = mix
    if len(mixes) == 1:
        raise ConfigError("found no other agent to compare with. Install one, or name some: --agent A --agent B")
    return dict(list(mixes.items())[: most or (None if agents else DEFAULT_VARIANTS)])


def route_with(hooks: Hooks, mixes: dict[str, Project], repeat: int, budget: float) -> Comparison:
    require_budget(budget)
    if repeat < 1:
        raise ConfigError("repeat must be at least 1")
    found = compare(mixes[AS_CONFIGURED].loop.name or "", mixes, repeat, budget, hooks)
    ranked = tuple(sorted(found.configs, key=_rank))
    return structs.replace(found, configs=ranked, best=ranked[0].id if ranked[0].passed else None)


def _installed() -> list[str]:
    """Each tool has a place before any has a second."""
    tools = [[f"{tool}:{model}" for model in TIERS.get(tool, ())] or [tool] for tool in installed_agents()]
    return [names[0] for names in tools] + [name for names in tools for name in names[1:]]


def _rank(score: Score) -> tuple[float, ...]:
    """A mix that reports no cost is not thereby the cheapest."""
    cost = score.cost_usd.mean if score.cost_usd and score.cost_usd.mean else math.inf
    return -(score.pass_rate or 0), cost, score.wall_seconds.mean if score.wall_seconds else math.inf
