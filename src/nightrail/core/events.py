"""The journal's events. A change to a stored field needs a new FORMAT and a migration."""

from typing import Literal

from msgspec import Struct

from nightrail.core.errors import Fault
from nightrail.core.loop import Loop, Role
from nightrail.core.plan import Plan
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.core.verdict import Verdict

FORMAT = 1

RunStatus = Literal["verified", "halted", "parked", "aborted", "blocked"]
Finding = Literal["fail", "pass", "unrunnable", "red_anyway"]  # of new tests, run without the rest of their change
Placing = Literal["passed", "failed", "asked", "unchanged", "rail", "error", "interlock"]  # of an entry in a race
Cause = Literal[
    "verified",
    "iterations",
    "cost",
    "tokens",
    "wall",
    "stall",
    "rail",
    "unmendable",
    "rejected",
    "approval",
    "usage_limit",
    "auth",
    "config",
    "planning",
    "registry",
    "worker",
    "signal",
    "night_budget",
    "expired",
    "unsettled",
    "scanned",
    "backlog",
    "abort",
    "blocked",
    "question",
    "error",
]


class Event(Struct, frozen=True, kw_only=True, tag_field="type", rename="camel", omit_defaults=True):
    seq: int = 0  # from 1; the journal sets this and `ts`
    ts: int = 0  # epoch milliseconds


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where a run's definition came from: a file, and what the command line laid over it."""

    config: str | None = None
    guarded: tuple[str, ...] = ()  # more files that count as config: the project's, beside an item's own, or a ledger
    project_checks: tuple[str, ...] = ()  # beside an item's own loopfile, their scripts are protected all the same
    goal: str | None = None
    checks: tuple[str, ...] = ()
    agent: str | None = None


class Assignment(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What is asked of a run beyond its loop, when its work is to become a commit."""

    item: str | None = None  # the backlog item of a round
    briefing: tuple[tuple[str, str], ...] = ()  # more sections for the prompts of its planners and writers
    granted: tuple[str, ...] = ()
    prove: bool = False  # try the tests that it brings on the base
    apart: bool = False  # writers work in worktrees, so that what the user saves meanwhile is not taken for theirs
    green_base: bool = False  # the checks are known to pass there
    failed_attempts: int = 0  # each moves the writers' agents one step along `escalate`
    worker: str | None = None  # the machine that plays a remote round
    lease: str | None = None  # names that worker's one attempt at it


class RunStarted(Event, frozen=True, kw_only=True, tag="run.started"):
    format: int
    run_id: str
    root: str
    loop: Loop  # with the values of each agent's `env` left out
    tree: str
    base: str | None = None  # if `tree` already holds work, the tree without it
    kind: Literal["run", "night", "round", "scan", "doctor", "trial"] = "run"
    origin: Origin = Origin()
    assignment: Assignment = Assignment()
    replay_of: str | None = None
    sandboxed: bool = False


class RunResumed(Event, frozen=True, kw_only=True, tag="run.resumed"):
    loop: Loop
    assignment: Assignment = Assignment()
    answer: str | None = None
    sandboxed: bool = False


class PassStarted(Event, frozen=True, kw_only=True, tag="pass.started"):
    """A walk of the graph begins. Planning before the first pass is iteration 0."""

    iteration: int
    planning_round: int = 0  # from 1 in the planning phase


class NodeStarted(Event, frozen=True, kw_only=True, tag="node.started"):
    node: str
    role: Role
    iteration: int
    agent: str | None = None
    in_place: bool = False  # in the user's folder, not a worktree


class CallUsage(Event, frozen=True, kw_only=True, tag="call.usage"):
    """What one call has used so far. A later event for the same call replaces this one."""

    call: int
    node: str
    agent: str
    adapter: str
    model: str | None = None
    usage: Usage = NO_USAGE


class CallFailed(Event, frozen=True, kw_only=True, tag="call.failed"):
    call: int
    node: str
    fault: Fault
    usage: Usage = NO_USAGE
    next: str = ""  # what the runner does about it


class NodeEnded(Event, frozen=True, kw_only=True, tag="node.ended"):
    node: str
    role: Role
    iteration: int
    tree: str  # the tree that it was given
    key: str = ""  # a check's command, or a digest of the node, its agent's definition and its prompt
    agent: str | None = None
    reply: str = ""  # an agent's answer, or an excerpt of a check's output
    verdict: Verdict | None = None  # a writer or planner has one only if it failed
    signature: str = ""  # equal for failures that are alike
    note: str = ""  # what the report should add, such as why nothing changed
    exit_code: int | None = None
    output: str | None = None  # the tree that a writer left
    merged: str | None = None  # the run's tree with that work merged in
    paths: tuple[str, ...] = ()  # what it changed
    log: str | None = None  # the file with a check's whole output
    call: int | None = None  # an agent's last call: `calls/N/prompt` and `calls/N.log` lie beside the journal
    usage: Usage = NO_USAGE  # of that call
    duration_ms: int = 0
    in_place: bool = False
    cached: bool = False  # taken from an earlier run or pass, at no cost
    void: str = ""  # why this result does not count, and the node runs again


class NodeSkipped(Event, frozen=True, kw_only=True, tag="node.skipped"):
    node: str
    role: Role
    iteration: int
    reason: str
    excused: bool = False  # its `when` matched nothing


class TreeChanged(Event, frozen=True, kw_only=True, tag="tree.changed"):
    """The run's tree changed, and not by a writer's finished work."""

    by: Literal["user", "check", "crash", "outside", "rails"]
    tree: str
    base: str
    paths: tuple[str, ...]
    node: str | None = None


class FolderChanged(Event, frozen=True, kw_only=True, tag="folder.changed"):
    """The user's folder now holds `tree`."""

    tree: str


class Dropped(Event, frozen=True, kw_only=True, tag="work.dropped"):
    """Changes are about to be put back. The snapshot `kept` holds them."""

    reason: str
    kept: str
    against: str
    paths: tuple[str, ...]
    by_product: bool = False  # only new files that checks left


class CheckResult(Struct, frozen=True, rename="camel"):
    name: str
    status: Literal["pass", "fail", "error", "skipped", "excused"]
    duration_ms: int = 0


class TestsTried(Event, frozen=True, kw_only=True, tag="tests.tried"):
    tree: str  # the base, with the tests that the work brings
    finding: Finding | None  # None once the work brings tests no more


class GateResult(Event, frozen=True, kw_only=True, tag="gate.result"):
    item: str | None = None  # in a night's journal
    iteration: int
    steps: tuple[CheckResult, ...]
    abort_code: int | None = None
    reason: str | None = None
    paths: tuple[str, ...] | None = None


class Failure(Struct, frozen=True, omit_defaults=True):
    source: str  # a node, or a rail
    text: str
    signature: str
    concerns: tuple[str, ...] = ()  # the writers or planners that must hear of it
    cannot_start: bool = False
    rail: bool = False
    paths: tuple[str, ...] = ()  # what a rail wants put back


class PassEnded(Event, frozen=True, kw_only=True, tag="pass.ended"):
    """A walk is over, and the run goes on."""

    iteration: int
    next: Literal["pass", "replan", "round"]
    failures: tuple[Failure, ...] = ()
    escalated: dict[str, str] = {}  # the writers that get a stronger agent, and its name


class GraphAdopted(Event, frozen=True, kw_only=True, tag="graph.adopted"):
    """A planner's graph joins the user's, in the place of any earlier one."""

    plan: Plan
    powers: tuple[str, ...] = ()  # what it does beyond the user's config


class EntryJudged(Event, frozen=True, kw_only=True, tag="entry.judged"):
    """What the rails and checks made of one clone's work in a race."""

    node: str
    placing: Placing
    reason: str


class Alert(Event, frozen=True, kw_only=True, tag="alert"):
    code: str
    severity: Literal["info", "warning", "critical"]
    message: str
    item: str | None = None


class QuestionAsked(Event, frozen=True, kw_only=True, tag="question.asked"):
    node: str
    question: str
    tree: str | None = None  # for an approval, the tree that is to be approved
    item: str | None = None


class Gap(Struct, frozen=True):
    node: str
    gap: str


class RunEnded(Event, frozen=True, kw_only=True, tag="run.ended"):
    status: RunStatus
    cause: Cause
    reason: str
    tree: str
    files: tuple[str, ...] = ()  # what the run has changed
    failures: tuple[Failure, ...] = ()
    gaps: tuple[Gap, ...] = ()
    abort_code: int | None = None
    paths: tuple[str, ...] | None = None
    wall_seconds: float = 0.0  # of the whole run, less time asleep or waiting for a person


class RunUndone(Event, frozen=True, kw_only=True, tag="run.undone"):
    kept: str
    paths: tuple[str, ...]


class RoundStarted(Event, frozen=True, kw_only=True, tag="round.started"):
    round: int
    item: str
    title: str
    run_id: str
    slot: int
    worker: str | None = None  # the fold takes it from `RoundPlaced`


class RoundPlaced(Event, frozen=True, kw_only=True, tag="round.placed"):
    """A worker takes up a remote round, or takes it over from another."""

    item: str
    worker: str


class RoundEnded(Event, frozen=True, kw_only=True, tag="round.ended"):
    round: int
    item: str
    outcome: Literal["committed", "discarded", "blocked"]
    title: str
    run_id: str
    slot: int
    began: int  # as `ts`
    reason: str = ""
    commit: str | None = None
    abort_code: int | None = None
    kept: bool = False  # the item's next round goes on from this one's work
    worker: str | None = None


class ItemBlocked(Event, frozen=True, kw_only=True, tag="item.blocked"):
    item: str
    reason: str


class ExemptionRequested(Event, frozen=True, kw_only=True, tag="exemption.requested"):
    item: str
    path: str
    reason: str


class Progress(Event, frozen=True, kw_only=True, tag="report"):
    """A night so far."""

    committed: int
    discarded: int
    blocked: int
    ready: int
    usage: Usage


AnyEvent = (
    RunStarted
    | RunResumed
    | PassStarted
    | NodeStarted
    | CallUsage
    | CallFailed
    | NodeEnded
    | NodeSkipped
    | TreeChanged
    | FolderChanged
    | Dropped
    | GateResult
    | PassEnded
    | GraphAdopted
    | EntryJudged
    | Alert
    | QuestionAsked
    | RunEnded
    | RunUndone
    | TestsTried
    | RoundStarted
    | RoundPlaced
    | RoundEnded
    | ItemBlocked
    | ExemptionRequested
    | Progress
)
