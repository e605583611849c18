"""Comparing configs over repeated runs."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from msgspec import Struct, structs

from nightrail.backlog import rounds
from nightrail.backlog.heats import Track, open_track
from nightrail.config.bench import load_bench
from nightrail.config.load import shown
from nightrail.core.comparison import Allowance, Spread, rate_interval, spread
from nightrail.core.errors import ConfigError
from nightrail.core.events import Alert, AnyEvent, CallFailed, CallUsage, NodeEnded, Origin
from nightrail.engine.context import Hooks
from nightrail.engine.workshop import SetupFailed
from nightrail.journal.result import Result
from nightrail.journal.state import RunState
from nightrail.sdk.blocking import Options, hooks_of, result_in
from nightrail.sdk.project import Place, Project, open_project, require_goal


class Score(Struct, frozen=True, kw_only=True, rename="camel"):
    """How one config did. The figures are of the runs that count."""

    id: str
    counted: int
    passed: int
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None
    iterations: Spread | None
    cost_usd: Spread | None  # reported and estimated; None if some tokens have no price
    wall_seconds: Spread | None
    cut_short: str | None  # why it has fewer runs that count than were asked for
    runs: tuple[Result, ...]


class Comparison(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    task: str | None = None
    repeat: int
    tree: str
    budget_usd: float | None
    spent_usd: float
    unpriced_tokens: int
    configs: tuple[Score, ...]
    best: str | None = None  # of `route`

    @property
    def whole(self) -> bool:
        return not any(each.cut_short for each in self.configs)


class Lane(Struct):
    name: str
    project: Project
    runs: list[Result] = []
    counted: list[Result] = []
    cut_short: str | None = None


def bench(file: Place = "bench.yaml", *, max_cost_usd: float | None = None, **options: Unpack[Options]) -> Comparison:
    """Run each config of a bench file repeatedly, from the same tree and away from the project's own folder."""
    return bench_with(hooks_of(options), file, max_cost_usd, options.get("cwd"), options.get("goal"))


def bench_with(
    hooks: Hooks, file: Place, budget: float | None, cwd: Place | None = None, goal: str | None = None
) -> Comparison:
    require_budget(budget)
    path = Path(cwd or "", file).absolute()
    plan, projects = load_bench(path), {}
    for each in plan.configs:
        loopfile = path.parent / each.loopfile
        project = projects[each.id] = open_project(loopfile, cwd, hooks.adapters, Origin(goal=goal))
        try:
            require_goal(project)
        except ConfigError:
            raise ConfigError(f"{shown(loopfile)} has no goal. Add `goal:` to it.") from None
    return structs.replace(compare(plan.name or path.stem, projects, plan.repeat, budget, hooks), task=plan.task)


def require_budget(budget: float | None) -> None:
    if budget is not None and not 0 < budget < math.inf:
        raise ConfigError(f"max_cost_usd must be a number above 0, not {budget}")


def compare(name: str, projects: Mapping[str, Project], repeat: int, budget: float | None, hooks: Hooks) -> Comparison:
    lanes = [Lane(*each) for each in projects.items()]
    allowance = Allowance(budget or math.inf)
    with open_track(lanes[0].project.root, [lane.project.loop for lane in lanes]) as track:
        most = min(budget or math.inf, repeat * sum(lane.project.loop.rails.cost_cap for lane in lanes))
        _say(hooks, f"{repeat * len(lanes)} run(s), with budgets of ${most:g} in all")
        for turn in range(1, repeat + 1):  # by turns, so that a slow hour or a closing budget falls on all alike
            for number, lane in enumerate(lanes):
                if lane.cut_short:
                    continue
                share = allowance.share(sum(repeat - len(each.runs) for each in lanes if not each.cut_short))
                lane.cut_short = hooks.stop.reason or (None if share else "too little of the budget was left")
                if not lane.cut_short:
                    _say(hooks, f"{lane.name}, run {turn} of {repeat}")
                    _run(track, number, lane, share, allowance, hooks)
    runs = [run for lane in lanes for run in lane.runs]
    return Comparison(
        name=name,
        repeat=repeat,
        tree=track.tree,
        budget_usd=budget,
        spent_usd=round(sum(map(_dollars, runs)), 6),
        unpriced_tokens=sum(run.unpriced_tokens for run in runs),
        configs=tuple(map(_score, lanes)),
    )


def _run(track: Track, number: int, lane: Lane, share: float, allowance: Allowance, hooks: Hooks) -> None:
    loop, dearest_call = lane.project.loop, 0.0
    cap = min(share, loop.rails.cost_cap)

    def hear(event: AnyEvent) -> None:
        nonlocal dearest_call
        if isinstance(event, CallUsage | CallFailed | NodeEnded):
            dearest_call = max(dearest_call, event.usage.dollars)
        if hooks.on_event:
            hooks.on_event(event)

    capped = structs.replace(loop, rails=structs.replace(loop.rails, max_cost_usd=cap))
    try:
        state = track.run(number, capped, lane.project.origin, structs.replace(hooks, on_event=hear))
    except SetupFailed as error:
        lane.cut_short = str(error)
        return
    allowance.settle(cap, state.spend.total.dollars, dearest_call)
    lane.runs.append(result := result_in(lane.project.root, state))
    if _counts(state):
        lane.counted.append(result)
    else:
        lane.cut_short = result.reason


def _counts(state: RunState) -> bool:
    """A login fault, a signal and the like say nothing of a config, and would end its next run too."""
    result = rounds.result_of(state)
    return result.ended.cause == "verified" or not (result.kept or result.ended.cause == "error")


def _say(hooks: Hooks, message: str) -> None:
    if hooks.on_event:
        hooks.on_event(Alert(code="comparing", severity="info", message=message))


def _dollars(run: Result) -> float:
    return round(run.cost_usd + (run.estimated_cost_usd or 0), 6)


def _score(lane: Lane) -> Score:
    runs = lane.counted
    passed = sum(run.verified for run in runs)
    return Score(
        id=lane.name,
        counted=len(runs),
        passed=passed,
        pass_rate=round(passed / len(runs), 4) if runs else None,
        pass_rate_interval=rate_interval(passed, len(runs)) if runs else None,
        iterations=spread([run.iterations for run in runs]),
        cost_usd=None if any(run.unpriced_tokens for run in runs) else spread([*map(_dollars, runs)]),
        wall_seconds=spread([run.wall_seconds for run in runs]),
        cut_short=lane.cut_short,
        runs=tuple(lane.runs),
    )
