"""Runs, nights and rounds: how they stand, what their nodes said, what they changed and what they cost."""

import time
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct, structs
from starlette.requests import Request

from nightrail.core.errors import NightrailError, NotFound
from nightrail.core.events import Alert, Failure, RoundEnded, RoundStarted
from nightrail.core.graph import Graph
from nightrail.core.injection import instruction_like
from nightrail.core.usage import AgentSpend
from nightrail.journal.advice import advice
from nightrail.journal.home import JOURNAL, STOP
from nightrail.journal.lock import ALIVE, is_held
from nightrail.journal.result import AgentCost, Result, agent_cost
from nightrail.journal.spend import add_up
from nightrail.remote.attempts import Attempt, History, Texts
from nightrail.remote.catalog import Summary, summary_of
from nightrail.remote.routing import route
from nightrail.remote.services import services_of
from nightrail.sdk.patches import patches_of

MOST_DIFF_BYTES, MOST_PATCHES = 1 << 20, 100
RUN = "/projects/{project}/runs/{run}"


class StepView(Struct):
    id: str
    role: str
    agent: str | None
    run: str | None
    inputs: tuple[str, ...]


class RunDetail(Struct, rename="camel"):
    summary: Summary
    result: Result
    goal: str
    max_iterations: int
    max_cost_usd: float  # of the run, or of the night
    steps: list[StepView]  # in an order that has each after its inputs
    attempts: list[Attempt]  # the last 500
    failures: tuple[Failure, ...]
    alerts: list[Alert]
    rounds: list[RoundEnded]
    open_rounds: list[RoundStarted]
    next: list[str]  # what to do, with the commands


class PatchView(Struct):
    note: str  # empty for the work that stands
    tree: str
    paths: tuple[str, ...]
    patch: str
    truncated: bool
    flags: list[str]  # text in it that reads like instructions to a reviewer


class DaySpend(AgentCost, frozen=True, kw_only=True):
    day: str  # on which the run began, by this machine's clock


@route("GET", "/runs")
def list_runs(
    request: Request,
    project: str | None = None,
    rounds: bool = False,
    limit: Annotated[int, Meta(ge=1, le=5000)] = 100,
    offset: Annotated[int, Meta(ge=0, le=10**9)] = 0,
) -> list[Summary]:
    """Runs and nights, the most recently active first. With `rounds`, also each night's rounds."""
    catalog = services_of(request).catalog
    known = map(catalog.about, islice(catalog.runs(project, minor=rounds), offset, offset + limit))
    return [each.summary for each in known if each]


@route("GET", RUN)
def read_run(request: Request, project: str, run: str) -> RunDetail:
    """One run, night or round."""
    catalog = services_of(request).catalog
    folder = catalog.folder(project, run)
    with catalog.reading(folder) as (state, result):
        loop, is_night = state.loop, state.started.kind == "night"
        return RunDetail(
            summary=summary_of(folder, state, result),
            result=result,
            goal="" if is_night else loop.goal or "",
            max_iterations=loop.rails.iteration_cap,
            max_cost_usd=loop.backlog.max_cost_usd if is_night else loop.rails.cost_cap,
            steps=[]
            if is_night
            else [StepView(each.id, each.node.role, each.agent, each.node.run, each.inputs) for each in Graph.of(loop)],
            attempts=[] if is_night else History(folder / JOURNAL, result.status == "running").attempts,
            failures=state.ended.failures if state.ended else state.feedback,
            alerts=list(state.alerts),
            rounds=list(state.rounds),
            open_rounds=list(state.open_rounds.values()),
            next=list(advice(state, result)),
        )


@route("GET", RUN + "/attempts/{seq}")
def read_attempt(request: Request, project: str, run: str, seq: int) -> Texts:
    """What a node was sent and what it said. It can be read while the node runs."""
    texts = History(services_of(request).catalog.folder(project, run) / JOURNAL, alive=True).texts(seq)
    if texts is None:
        raise NotFound("the run has no such attempt among its latest. See them all with: nightrail logs")
    return texts


@route("GET", RUN + "/diff")
def read_diff(request: Request, project: str, run: str) -> list[PatchView]:
    """As `nightrail diff`: the run's changes, then the work that was discarded. Cut short after 1 MB."""
    catalog = services_of(request).catalog
    with catalog.reading(catalog.folder(project, run)) as (state, _):
        store, patches = patches_of(state)
    views, room = [], MOST_DIFF_BYTES
    for note, old, new in patches[:MOST_PATCHES]:
        content = bytearray()
        for piece in store.diff(old, new):
            content += piece
            if len(content) > room:
                break
        text = content[:room].decode(errors="replace")
        views.append(PatchView(note, new, store.paths(old, new), text, len(content) > room, instruction_like(text)))
        room = max(0, room - len(content))
    return views


@route("POST", RUN + "/stop", 202)
def stop_run(request: Request, project: str, run: str) -> None:
    """Ask a run or night to end cleanly, as `nightrail stop` does. Stopping a round stops its night."""
    folder = services_of(request).catalog.folder(project, run)
    if not is_held(folder / ALIVE):
        raise NightrailError("it is not running")
    (folder / STOP).touch()


@route("GET", "/spend")
def read_spend(
    request: Request, project: str | None = None, days: Annotated[int, Meta(ge=1, le=3650)] = 30
) -> list[DaySpend]:
    """Spend by day and agent."""
    catalog, since = services_of(request).catalog, time.time() - days * 86400
    totals: dict[tuple[str, str, str, str], AgentSpend] = {}
    for known in filter(None, map(catalog.about, catalog.runs(project))):
        began = known.summary.started_at / 1000
        if known.summary.kind != "night" and began >= since:  # a night's rounds are runs of their own
            day = time.strftime("%Y-%m-%d", time.localtime(began))
            add_up(totals, {(day, name, each.adapter, each.model or ""): each for name, each in known.agents.items()})
    return [DaySpend(day=key[0], **structs.asdict(agent_cost(key[1], totals[key]))) for key in sorted(totals)]
