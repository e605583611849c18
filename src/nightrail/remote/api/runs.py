"""Runs, nights and rounds: how they stand, what their nodes said, what they changed and what they cost."""

import time
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs
from starlette.requests import Request

from nightrail.backlog.door import Door
from nightrail.backlog.items import Items
from nightrail.core.errors import NightrailError, NotFound
from nightrail.core.events import Alert, Failure, RoundEnded, RoundStarted
from nightrail.core.graph import Graph
from nightrail.core.injection import instruction_like
from nightrail.core.items import State
from nightrail.core.path_policy import PathPolicy
from nightrail.core.usage import AgentSpend
from nightrail.journal.advice import advice
from nightrail.journal.home import JOURNAL, STOP, is_minor
from nightrail.journal.lock import ALIVE, is_held
from nightrail.journal.result import AgentCost, Result, agent_cost
from nightrail.journal.spend import add_up
from nightrail.remote.attempts import Attempt, History, Texts, running_check_log
from nightrail.remote.catalog import Catalog, Summary, summary_of
from nightrail.remote.routing import route
from nightrail.remote.services import services_of
from nightrail.sdk.backlog import backlog_at
from nightrail.sdk.patches import Patch, patches_of
from nightrail.workspace.readable import readable_diff

MOST_DIFF_BYTES, MOST_PATCHES = 1 << 20, 100
OVERVIEW_RUNS, MOST_NOTICES, MOST_NOTICE_PATHS = 200, 20, 20
NOTICE_DAYS = {"aborted": 2, "parked": 14, "blocked": 14}
RUN = "/projects/{project}/runs/{run}"


class StepView(Struct):
    id: str
    role: str
    agent: str | None
    run: str | None
    inputs: tuple[str, ...]
    planning: bool  # it runs before the passes, and not in each


class RunDetail(Struct, rename="camel"):
    summary: Summary
    result: Result
    goal: str
    until: int  # epoch milliseconds: now if it is running, or else of its last event
    wall_seconds: float  # until then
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


class Notice(Struct, rename="camel"):
    summary: Summary
    paths: tuple[str, ...]  # the first 20 that it touched or asked for
    next: list[str]
    title: str  # the item's, or the run's
    item_state: State | None = None  # of a round's item, now
    granted: tuple[str, ...] = ()  # the paths that are open to that item
    grantable: tuple[str, ...] = ()  # those of `paths` that could be


class Overview(Struct):
    running: list[Summary]  # runs and nights
    notices: list[Notice]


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


@route("GET", "/overview")
def read_overview(request: Request) -> Overview:
    """What is running, each item's last abort of the past two days, and the single runs that are parked or blocked."""
    catalog = services_of(request).catalog
    folders = catalog.runs()
    majors = [folder for folder in folders if not is_minor(folder.name)]
    # Many rounds must not push a parked run out of sight.
    latest = dict.fromkeys(folders[:OVERVIEW_RUNS] + majors[:OVERVIEW_RUNS])
    known = {folder: each.summary for folder in latest if (each := catalog.about(folder))}
    noticed: dict[tuple[str, str], Path] = {}
    for folder, run in known.items():
        if _deserves_notice(run):
            noticed.setdefault((run.project, run.item or run.run_id), folder)
    return Overview(
        [run for run in known.values() if run.status == "running" and not is_minor(run.run_id)],
        [notice for folder in islice(noticed.values(), MOST_NOTICES) if (notice := _notice(catalog, folder))],
    )


def _deserves_notice(run: Summary) -> bool:
    """A round that is parked or blocked is left to the inbox, which has its item."""
    kinds = ("run", "round", "night") if run.status == "aborted" else ("run",)
    days = (time.time() - run.started_at / 1000) / 86400
    return run.status in NOTICE_DAYS and run.kind in kinds and days < NOTICE_DAYS[run.status]


def _notice(catalog: Catalog, folder: Path) -> Notice | None:
    with catalog.reading(folder) as (state, result):
        if state.undone:
            return None
        loop, paths = state.loop, (result.paths or ())[:MOST_NOTICE_PATHS]
        summary = summary_of(folder, state, result)
        notice = Notice(summary, paths, list(advice(state, result)), summary.title)
    if notice.summary.item:
        with backlog_at(catalog.root(notice.summary.project)) as database:
            # A dropped item's id may have been given to another task since.
            for item in Items(database).where("id = ? AND text = ? AND state != 'dropped'", summary.item, loop.goal):
                notice.title = item.title
                notice.item_state, notice.granted = item.state, Door(database, loop.rails.exemptions).open_paths(item)
                if loop.rails.exemptions == "ask" and item.state != "done":
                    is_config = PathPolicy(loop).is_config
                    notice.grantable = tuple(path for path in paths if not (path in notice.granted or is_config(path)))
    return notice


@route("GET", RUN)
def read_run(request: Request, project: str, run: str) -> RunDetail:
    """One run, night or round."""
    catalog = services_of(request).catalog
    folder = catalog.folder(project, run)
    with catalog.reading(folder) as (state, result):
        loop, is_night = state.loop, state.started.kind == "night"
        until = time.time_ns() // 1_000_000 if result.status == "running" else state.ts
        steps = [] if is_night else list(Graph.of(loop))
        return RunDetail(
            summary=summary_of(folder, state, result),
            result=result,
            goal="" if is_night else loop.goal or "",
            until=until,
            wall_seconds=result.wall_seconds + (until - state.ts) / 1000,
            max_iterations=loop.rails.iteration_cap,
            max_cost_usd=loop.backlog.max_cost_usd if is_night else loop.rails.cost_cap,
            steps=[
                StepView(each.id, each.node.role, each.agent, each.node.run, each.inputs, each.planning)
                for each in steps
            ],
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
    catalog = services_of(request).catalog
    folder = catalog.folder(project, run)
    with catalog.reading(folder) as (state, _):
        check_log = running_check_log(state, folder, seq)
    texts = History(folder / JOURNAL, alive=True).texts(seq, check_log)
    if texts is None:
        raise NotFound("the run has no such attempt among its latest. See them all with: nightrail logs")
    return texts


@route("GET", RUN + "/diff")
def read_diff(request: Request, project: str, run: str, tree: str | None = None) -> list[PatchView]:
    """As `nightrail diff`, cut short after 1 MB. With an approval's `tree`, only the work that it is about."""
    catalog = services_of(request).catalog
    with catalog.reading(catalog.folder(project, run)) as (state, _):
        store, patches = patches_of(state)
        if tree is not None:
            if not (state.asked and state.asked.tree == tree):
                raise NotFound("the run asks for no approval of that tree")
            patches = [Patch("", state.base, tree)]
    views, room = [], MOST_DIFF_BYTES
    for note, old, new in patches[:MOST_PATCHES]:
        content = bytearray()
        for piece in readable_diff(store, old, new):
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
        if known.stamp[1] < since * 1e9:
            break  # it was last written to before then, as were all that follow, which need not be read
        began = known.summary.started_at / 1000
        if known.summary.kind != "night" and began >= since:  # a night's rounds are runs of their own
            day = time.strftime("%Y-%m-%d", time.localtime(began))
            add_up(totals, {(day, name, each.adapter, each.model or ""): each for name, each in known.agents.items()})
    return [DaySpend(day=key[0], **structs.asdict(agent_cost(key[1], totals[key]))) for key in sorted(totals)]
