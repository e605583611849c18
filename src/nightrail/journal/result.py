"""A run as its user sees it: the value of `--json`, and what the SDK returns."""

from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, convert

from nightrail.core.events import Cause, Gap, RunStatus
from nightrail.core.usage import AgentSpend, Usage
from nightrail.journal.home import JOURNAL
from nightrail.journal.lock import ALIVE, is_held
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState


class Cost(Struct, frozen=True, kw_only=True, rename="camel"):
    cost_usd: float  # as the tools reported it
    estimated_cost_usd: float | None  # on top of that, priced from tokens; None if there are only tokens with no price
    input_tokens: int
    output_tokens: int
    unpriced_tokens: int


class AgentCost(Cost, frozen=True, kw_only=True):
    agent: str
    adapter: str
    model: str | None
    calls: int


class NodeVerdict(Struct, frozen=True):
    node: str
    status: Literal["done", "pass", "fail", "error", "skipped", "excused", "running"]
    evidence: str = ""


class Round(Struct, frozen=True, omit_defaults=True, rename="camel"):
    round: int
    item: str
    outcome: Literal["committed", "discarded", "blocked"]
    title: str
    run_id: str
    reason: str = ""
    commit: str | None = None
    abort_code: int | None = None
    kept: bool = False
    worker: str | None = None


class Result(Cost, frozen=True, kw_only=True):
    run_id: str
    status: RunStatus | Literal["running", "interrupted"]
    cause: Cause | None
    reason: str
    iterations: int
    replans: int
    journal: str
    tree: str
    gaps: tuple[Gap, ...]
    files: tuple[str, ...]
    nodes: tuple[NodeVerdict, ...]
    agents: tuple[AgentCost, ...]
    wall_seconds: float
    abort_code: int | UnsetType = UNSET
    paths: tuple[str, ...] | UnsetType = UNSET
    commit: str | UnsetType = UNSET  # of `run --commit`
    commit_error: str | UnsetType = UNSET  # why verified work was not committed
    rounds: tuple[Round, ...] | UnsetType = UNSET  # of a night

    @property
    def verified(self) -> bool:
        return self.status == "verified"


def cost_fields(usage: Usage) -> dict[str, Any]:
    unknown = usage.unpriced_tokens and not usage.estimated_cost_usd
    return {
        "cost_usd": round(usage.cost_usd, 6),
        "estimated_cost_usd": None if unknown else round(usage.estimated_cost_usd, 6),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "unpriced_tokens": usage.unpriced_tokens,
    }


def agent_cost(name: str, spend: AgentSpend) -> AgentCost:
    return AgentCost(
        agent=name, adapter=spend.adapter, model=spend.model, calls=spend.calls, **cost_fields(spend.usage)
    )


def result_of(state: RunState, run_folder: Path, *, alive: bool = False) -> Result:
    ended = state.ended
    touched = tuple(sorted({path for paths in state.touched.values() for path in paths}))
    return Result(
        run_id=state.started.run_id,
        status=ended.status if ended else "running" if alive else "interrupted",
        cause=ended.cause if ended else None,
        reason=ended.reason if ended else "it is at work" if alive else "its runner died before it ended",
        iterations=state.iteration,
        replans=state.replans,
        journal=str(run_folder / JOURNAL),
        tree=state.tree,
        gaps=ended.gaps if ended else (),
        files=ended.files if ended else touched,
        nodes=tuple(_verdicts(state, alive)),
        agents=tuple(agent_cost(name, spend) for name, spend in state.spend.by_agent.items()),
        wall_seconds=round(state.wall_seconds, 3),
        abort_code=ended.abort_code if ended and ended.abort_code else UNSET,
        paths=ended.paths if ended and ended.paths is not None else UNSET,
        rounds=convert(state.rounds, tuple[Round, ...], from_attributes=True)
        if state.started.kind == "night"
        else UNSET,
        **cost_fields(state.spend.total),
    )


def _verdicts(state: RunState, alive: bool) -> list[NodeVerdict]:
    walk, found = state.walk, {}
    for result in sorted((state.results[name] for name in walk.ended), key=lambda result: result.seq):
        verdict = result.verdict
        found[result.node] = (
            NodeVerdict(result.node, verdict.status, verdict.evidence)
            if verdict
            else NodeVerdict(result.node, "done", result.note)
        )
    for name, skip in walk.skipped.items():
        found[name] = NodeVerdict(name, "excused" if skip.excused else "skipped", skip.reason)
    for name in state.running:
        found[name] = NodeVerdict(name, "running") if alive else NodeVerdict(name, "error", "it was cut off")
    return list(found.values())


def look_at(reader: Reader) -> tuple[RunState, Result]:
    folder = reader.path.parent
    alive = is_held(folder / ALIVE)  # first: a run that ends in between has then written its end
    state = reader.fold()
    return state, result_of(state, folder, alive=alive)
