"""Projects, their items, and a person's decisions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, structs
from starlette.requests import Request

from nightrail.backlog import inbox
from nightrail.backlog.decisions import Decisions, Malformed, Shown
from nightrail.backlog.door import Door, moment_of
from nightrail.backlog.items import Item, Items, Listed
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.grants import Exemption
from nightrail.core.items import State
from nightrail.core.path_policy import PathPolicy
from nightrail.engine.pinned import redacted
from nightrail.remote.guard import device_of
from nightrail.remote.routing import Refusal, route
from nightrail.remote.services import services_of
from nightrail.sdk.backlog import backlog_at
from nightrail.sdk.project import open_project

Line = Annotated[str, Meta(min_length=1, max_length=4096)]


class ProjectEntry(Struct):
    id: str
    path: str
    name: str


class ProjectDetail(ProjectEntry):
    settings: dict[str, Any] | None  # the config with its defaults, and with no agent's env values or commands
    error: str | None  # why there are no settings
    items: dict[State, int]


class Waiting(inbox.Waiting, frozen=True, kw_only=True):
    project: str


class About(Struct, kw_only=True):
    project: str
    item: str
    title: str | None = None  # as it was shown: a dropped item's id may have been given to another


class Ruling(About, kw_only=True, rename="camel", forbid_unknown_fields=True):
    path: Line
    actor: Annotated[str, Meta(max_length=200)] | None = None  # it comes from the token; if given, it must agree
    expires_at: str | None = None  # needed for a grant
    decision: Literal["granted", "denied"] = "granted"
    reason: str = ""


class Answer(About, kw_only=True):
    answer: str
    question: str | None = None  # as it was shown


class ApprovalAnswer(About, kw_only=True):
    node: str  # these two as the request gave them: an answer is for the approval and the work that were shown
    tree: str
    approved: bool
    feedback: str | None = None


class Moved(Struct):
    item: str
    state: State


def _actor(request: Request) -> str:
    return f"human:{device_of(request).device_id}"


@contextmanager
def _deciding(request: Request, project: str) -> Iterator[Decisions]:
    with backlog_at(services_of(request).catalog.root(project)) as database:
        yield Decisions(database, _actor(request))


@contextmanager
def _deciding_on(request: Request, about: About) -> Iterator[Decisions]:
    with _deciding(request, about.project) as decisions:
        if about.title is not None and decisions.items.get(about.item).title != about.title:
            raise NightrailError(f'"{about.item}" is now another task than the one that was shown. Look at it again.')
        yield decisions


def _moved(item: Item) -> Moved:
    return Moved(item.id, item.state)


@route("GET", "/projects")
def list_projects(request: Request) -> list[ProjectEntry]:
    """Every project in which an item was added or a run was made."""
    return [ProjectEntry(name, str(root), root.name) for name, root in services_of(request).catalog.projects().items()]


@route("GET", "/projects/{project}")
def read_project(request: Request, project: str) -> ProjectDetail:
    """A project, with its settings. They can be changed only in its config file."""
    root, settings, error = services_of(request).catalog.root(project), None, None
    try:
        loop = redacted(open_project(None, root).loop)
        rails = structs.replace(loop.rails, max_iterations=loop.rails.iteration_cap, max_cost_usd=loop.rails.cost_cap)
        agents = {name: structs.replace(agent, command=None) for name, agent in loop.agents.items()}
        settings = _with_defaults(structs.replace(loop, rails=rails, agents=agents))
    except ConfigError as problem:
        error = str(problem)
    with backlog_at(root) as database:
        return ProjectDetail(project, str(root), root.name, settings, error, Items(database).counts())


def _with_defaults(section: Struct) -> dict[str, Any]:
    fields = structs.asdict(section).items()
    return {
        name: _with_defaults(value) if isinstance(value, Struct) else msgspec.to_builtins(value)
        for name, value in fields
    }


@route("GET", "/items")
def list_items(request: Request, project: str) -> list[Listed]:
    """As `nightrail items --json`."""
    with _deciding(request, project) as decisions:
        return decisions.items.listed()


@route("POST", "/retries")
def retry(request: Request, body: About) -> Moved:
    """Make a failed or blocked item ready, with all its attempts back."""
    with _deciding_on(request, body) as decisions:
        return _moved(decisions.retry(body.item))


@route("GET", "/inbox")
def read_inbox(request: Request, project: str | None = None) -> list[Waiting]:
    """All that waits for a person, in one project or in every one."""
    catalog, found = services_of(request).catalog, []
    for name, root in ({project: catalog.root(project)} if project else catalog.projects()).items():
        with backlog_at(root) as database:
            found += [Waiting(project=name, **structs.asdict(each)) for each in inbox.waiting(database)]
    return found


@route("GET", "/exemptions")
def list_exemptions(request: Request, project: str) -> list[Exemption]:
    """As `nightrail exemptions --json`."""
    with _deciding(request, project) as decisions:
        return Door(decisions.database, "ask").listed()


@route("POST", "/exemptions", 201)
def decide_exemption(request: Request, body: Ruling) -> Exemption:
    """Grant one path to one item, or deny it. Any actor but the token's own human is refused, and recorded."""
    with _deciding_on(request, body) as decisions:
        if body.actor not in (None, decisions.actor):
            with suppress(NightrailError):
                decisions.door.record(decisions.items.get(body.item), body.path, "refused", body.actor or "")
            raise Refusal(403, f"only a person may decide, and this token is that of {decisions.actor}")
        try:
            if body.decision == "denied":
                item = decisions.deny(body.item, body.path, body.reason)
            elif (expires := moment_of(body.expires_at)) is None:
                raise Refusal(400, "expiresAt must be a time with its zone, such as 2030-01-31T07:00:00Z")
            else:
                loop = open_project(None, decisions.database.root).loop
                item = decisions.grant(body.item, body.path, expires, PathPolicy(loop), loop.rails.exemptions)
        except Malformed as error:
            raise Refusal(400, str(error)) from None
        return decisions.door.history(item)[-1]


@route("GET", "/questions")
def list_questions(request: Request, project: str | None = None) -> list[Waiting]:
    """The questions that wait for an answer."""
    return [each for each in read_inbox(request, project) if each.kind == "question"]


@route("POST", "/questions")
def answer_question(request: Request, body: Answer) -> Moved:
    """Answer an item's question."""
    with _deciding_on(request, body) as decisions:
        return _moved(decisions.answer(body.item, body.answer, shown=Shown(question=body.question)))


@route("GET", "/approvals")
def list_approvals(request: Request, project: str | None = None) -> list[Waiting]:
    """The approvals that are parked. The diff of each is that of its run."""
    return [each for each in read_inbox(request, project) if each.kind == "approval"]


@route("POST", "/approvals")
def answer_approval(request: Request, body: ApprovalAnswer) -> Moved:
    """Approve or reject an item's work."""
    with _deciding_on(request, body) as decisions:
        return _moved(decisions.answer(body.item, body.feedback, body.approved, Shown(body.node, body.tree)))
