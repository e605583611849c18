"""A round: the loop, for one item, in a worktree. It takes a request and gives a result, and both are plain data."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from nightrail.core.commit_message import Evidence
from nightrail.core.events import Assignment, Cause, Origin, QuestionAsked, RunEnded
from nightrail.core.graph import KINDS
from nightrail.core.loop import Loop
from nightrail.core.plan import Plan
from nightrail.engine.context import Approval, Hooks, Stop
from nightrail.engine.loop import drive
from nightrail.engine.recovery import Saved, go_on
from nightrail.engine.session import Session, header
from nightrail.engine.workshop import SetupFailed, Workshop
from nightrail.journal.home import JOURNAL
from nightrail.journal.state import RunState
from nightrail.workspace.pool import Worktree

# Ends that say nothing against the work, which is kept for the item's next round.
KEPT: tuple[Cause, ...] = (
    "verified",
    "approval",
    "usage_limit",
    "signal",
    "night_budget",
    "auth",
    "config",
    "registry",
    "worker",
)

FAILED = {"gate": "rejected", "judge": "failed proof"}


class Ruling(Struct, frozen=True):
    """A person's answer to an approval."""

    node: str
    tree: str
    answer: bool | str


class RoundRequest(Struct, frozen=True):
    run_id: str  # if this run exists already, it is resumed
    loop: Loop
    origin: Origin
    assignment: Assignment
    head: str  # the commit to start from
    tree: str  # its snapshot
    rulings: tuple[Ruling, ...] = ()


class RoundResult(Struct, frozen=True):
    ended: RunEnded
    base: str
    evidence: Evidence
    labels: dict[str, str]  # what kind of failure each failed node's is, where it is not a red check
    asked: QuestionAsked | None = None
    plan: Plan | None = None  # its checks are required at the landing too

    @property
    def kept(self) -> bool:
        unstartable = any(failure.cannot_start for failure in self.ended.failures)  # they started on the base
        return self.ended.cause in KEPT and not (self.ended.cause == "config" and unstartable)


def play(request: RoundRequest, workshop: Workshop, slot: Worktree, hooks: Hooks) -> RoundResult:
    rulings = {(each.node, each.tree): each.answer for each in request.rulings}

    def approve(approval: Approval) -> bool | str | None:
        ruling = rulings.pop((approval.node, approval.subject), None)
        return hooks.approve(approval) if ruling is None and hooks.approve else ruling

    saved = saved_round(workshop, request.run_id)
    if saved and saved.state.ended and not result_of(saved.state).kept:
        return result_of(saved.state)  # it ended, and its runner died before that was recorded
    base, tree = (saved.state.base, saved.state.folder) if saved else (request.tree, request.tree)
    prepare(workshop, slot, base, tree, request.head, lambda: hooks.stop.reason is not None)
    with Session(workshop, slot) as session:
        mine = replace(hooks, approve=approve)
        if saved:
            return result_of(go_on(session, saved, request.loop, request.origin, request.assignment, mine))
        started = header(workshop.store.root, request.loop, request.origin, request.run_id)
        return result_of(drive(session.begin(replace(started, kind="round", assignment=request.assignment), mine)))


def prepare(workshop: Workshop, slot: Worktree, base: str, tree: str, head: str, stopped: Callable[[], bool]) -> None:
    workshop.reset(slot, tree, head)
    try:
        workshop.furnish(slot, base, stopped)
    except SetupFailed:
        if tree == base and not stopped():  # otherwise the failure is the work's, and its checks will say so
            raise


def salvage(saved: Saved, workshop: Workshop, slot: Worktree, hooks: Hooks) -> None:
    """End a round whose runner died, so that what its worktree holds is judged by the rails and kept."""
    stop = Stop()
    stop("its runner died")
    with Session(workshop, slot) as session:
        go_on(session, saved, saved.loop, saved.state.started.origin, saved.state.assignment, replace(hooks, stop=stop))


def saved_round(workshop: Workshop, run_id: str) -> Saved | None:
    journal = workshop.runs / run_id / JOURNAL
    if not journal.exists():
        return None
    with journal.open("rb") as file:
        return Saved.load(journal.parent) if file.readline().endswith(b"\n") else None


def result_of(state: RunState) -> RoundResult:
    assert state.ended
    labels = {
        each.node: "agent error" if each.verdict.fault else FAILED.get(each.role, "failed review")
        for each in state.results.values()
        if each.verdict and KINDS[each.role] != "check"
    }
    asked = state.asked if state.ended.cause in ("approval", "question") else None
    return RoundResult(state.ended, state.base, evidence_of(state), labels, asked, state.adopted)


def evidence_of(state: RunState) -> Evidence:
    standing = sorted(
        (state.results[name] for name in state.walk.ended - state.walk.skipped.keys()), key=lambda each: each.seq
    )
    reviews = [
        (each.role == "judge", each.verdict) for each in standing if KINDS[each.role] == "review" and each.verdict
    ]
    provers = [verdict for is_judge, verdict in reviews if is_judge] or [verdict for _, verdict in reviews]
    proof = provers[-1] if provers and all(verdict.status == "pass" for verdict in provers) else None
    writers = (each.agent for each in state.results.values() if each.agent and state.touched.get(each.node))
    agents = (state.loop.agents[name] for name in writers if name in state.loop.agents)
    authors = dict.fromkeys(f"{agent.adapter} ({agent.model})" if agent.model else agent.adapter for agent in agents)
    return Evidence(state.checks, state.tests.finding if state.tests else None, proof, tuple(authors))
