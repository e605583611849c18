"""The one fold of a journal's events. The live engine, `resume` and every report read this."""

from typing import Literal, NamedTuple

from msgspec import Struct, field, structs

from nightrail.core import events as ev
from nightrail.core.graph import KINDS, Graph, nodes_of
from nightrail.core.loop import Loop
from nightrail.core.plan import Plan, spliced
from nightrail.core.verdict import parse_outcome
from nightrail.journal.spend import Spend

CONFLICT = "its work conflicts with another writer's, so it runs again on top of that"
EDITED = "it edited the files that it was to judge"
ENTERED = "its work is entered in the race"
LIMITS = ("iterations", "cost", "tokens", "wall")
NOT_A_WRITER = ""  # the author of changes made by the user, a check or the rails


class Edit(NamedTuple):
    author: str
    before: str
    after: str


class Walk(Struct):
    """What is known of the present walk of the graph."""

    tree: str  # as it began
    planning_round: int = 0
    ended: set[str] = set()
    skipped: dict[str, ev.NodeSkipped] = {}
    edits: list[Edit] = []  # in the order in which they were merged
    passed: set[str] = set()  # on any of its trees
    reformatted: set[str] = set()  # checks whose changes were taken as work
    outside: list[tuple[str, ...]] = []  # what changed each time that something other than a node moved the tree
    voided: dict[str, str] = {}
    asked_again: set[str] = set()
    entries: dict[str, ev.NodeEnded] = {}  # of the races that are not yet decided
    placings: dict[str, ev.EntryJudged] = {}


class RunState(Struct):
    started: ev.RunStarted
    given: Loop  # as the user defined it
    loop: Loop  # with the adopted plan in it
    base: str  # the tree without the run's work: the start tree, and what the user has changed since
    tree: str  # with all the work so far
    folder: str  # what the user's folder was last seen to hold
    walk: Walk
    sandboxed: bool
    seq: int = 0
    ts: int = 0
    iteration: int = 0
    replans: int = 0
    next: Literal["start", "walking", "pass", "replan", "round"] = "start"
    running: dict[str, ev.NodeStarted] = {}
    results: dict[str, ev.NodeEnded] = {}  # each node's latest, from any walk
    news: dict[str, int] = {}  # when each agent last said or did something new
    touched: dict[str, set[str]] = {}  # paths, by author
    faulted: set[str] = set()
    feedback: tuple[ev.Failure, ...] = ()
    plan_feedback: tuple[ev.Failure, ...] = ()
    failed_passes: list[tuple[ev.Failure, ...]] = []  # the latest under this plan, enough to see a stall
    strongest: str | None = None  # the last pass's tree whose tests were no weaker
    answers: list[str] = []
    stretches: list[tuple[str, str]] = []  # (from, to) for the run's work before each of the user's edits
    stretch_start: str = ""
    dropped: list[ev.Dropped] = []
    swept: int = 0  # when what checks had left was last dropped
    alerts: list[ev.Alert] = []
    checks: tuple[ev.CheckResult, ...] = ()  # of the last pass that ended
    abort: ev.GateResult | None = None
    spend: Spend = field(default_factory=Spend)
    wall_seconds: float = 0.0
    ended: ev.RunEnded | None = None
    undone: bool = False
    assignment: ev.Assignment = ev.Assignment()
    tests: ev.TestsTried | None = None
    asked: ev.QuestionAsked | None = None
    open_rounds: dict[int, ev.RoundStarted] = {}  # of a night
    rounds: list[ev.RoundEnded] = []
    draft: str = ""  # the latest sound reply of a planner that writes the graph
    adopted: Plan | None = None
    escalations: dict[str, int] = {}  # how many times each writer has been given a stronger agent

    @classmethod
    def begin(cls, event: ev.RunStarted) -> "RunState":
        tree, base = event.tree, event.base or event.tree
        state = cls(event, event.loop, event.loop, base, tree, tree, Walk(tree), event.sandboxed, event.seq, event.ts)
        state.stretch_start, state.assignment = base, event.assignment
        return state

    @property
    def plan(self) -> str:
        planners = [name for name, node in (self.loop.graph or {}).items() if node.role == "planner"]
        results = (self.results.get(name) or self.results.get(f"{name}@1") for name in planners)
        return next((result.reply for result in results if result and result.verdict is None), "")

    @property
    def ended_cleanly(self) -> bool:
        """Whether the folder was accounted for at the end, so that any change since is the user's."""
        return self.ended is not None and self.ended.cause != "error"

    def apply(self, event: ev.AnyEvent) -> None:
        if not self.ended and not isinstance(event, ev.RunResumed) and not self._only_asking():
            self.wall_seconds += max(0, event.ts - self.ts) / 1000  # a clean end replaces this estimate
        self.seq, self.ts = event.seq, event.ts
        match event:
            case ev.NodeStarted():
                self.running[event.node] = event
            case ev.NodeEnded():
                self._node_ended(event)
            case ev.CallUsage():
                self.spend.apply(event)
            case ev.CallFailed():
                self.spend.apply(event)
                if event.fault.kind == "unclear":
                    self.walk.asked_again.add(event.node)
            case ev.NodeSkipped():
                self.walk.skipped[event.node] = event
            case ev.PassStarted():
                self.iteration, self.next = event.iteration, "walking"
                self.walk = Walk(self.tree, event.planning_round)
            case ev.PassEnded():
                self._pass_ended(event)
            case ev.GraphAdopted():
                self._define(self.given, event.plan)
            case ev.EntryJudged():
                self.walk.placings[event.node] = event
            case ev.TreeChanged():
                self._tree_changed(event)
            case ev.FolderChanged():
                self.folder = event.tree
            case ev.Dropped():
                self.dropped.append(event)
                self.swept = event.seq if event.by_product else self.swept
            case ev.Alert():
                self.alerts = [*self.alerts[-19:], event]
            case ev.GateResult():
                self.checks, self.abort = event.steps, event if event.abort_code else None
            case ev.RunEnded():
                self._run_ended(event)
            case ev.RunResumed():
                self._resumed(event)
            case ev.RunUndone():
                self.undone = True
            case ev.TestsTried():
                self.tests = event
            case ev.QuestionAsked():
                self.asked = event
            case ev.RoundStarted():
                self.open_rounds[event.round] = event
            case ev.RoundPlaced():
                for each in [each for each in self.open_rounds.values() if each.item == event.item]:
                    self.open_rounds[each.round] = structs.replace(each, worker=event.worker)
            case ev.RoundEnded():
                self.open_rounds.pop(event.round, None)
                self.rounds.append(event)

    def _only_asking(self) -> bool:
        return bool(self.running) and all(started.role == "gate" for started in self.running.values())

    def _move(self, author: str, tree: str, paths: tuple[str, ...], edit: Edit) -> None:
        self.tree = tree
        self.touched.setdefault(author, set()).update(paths)
        self.walk.edits.append(edit)
        self.news[author] = self.seq
        if author != NOT_A_WRITER:
            self.walk.reformatted = set()

    def _node_ended(self, event: ev.NodeEnded) -> None:
        name = event.node
        self.running.pop(name, None)
        self.spend.apply(event)
        if event.output and event.in_place:
            self.folder = event.output
        if event.output and event.merged and event.paths:
            self._move(name, event.merged, event.paths, Edit(name, event.tree, event.output))
        if event.void == ENTERED:
            self.walk.entries[name] = event
        elif name in self.walk.entries:  # its entry is taken, which ends the race
            self._withdraw([other for other in self.walk.entries if _panel(other) == _panel(name)])
        if event.void:
            self.walk.voided[name] = event.void
            return
        earlier = self.results.get(name)
        if KINDS[event.role] not in ("check", "approval") and (earlier is None or earlier.reply != event.reply):
            self.news[name] = self.seq
        self.results[name] = event
        if event.verdict is None and (node := (self.given.graph or {}).get(name)) and node.generates:
            self.draft = event.reply
        self.faulted.discard(name)
        self.walk.ended.add(name)
        self.walk.skipped.pop(name, None)
        self.walk.asked_again.discard(name)
        if event.verdict and event.verdict.status == "pass":
            self.walk.passed.add(name)

    def _withdraw(self, entries: list[str]) -> None:
        for name in entries:
            self.walk.entries.pop(name, None)
            self.walk.placings.pop(name, None)

    def _pass_ended(self, event: ev.PassEnded) -> None:
        self.next = event.next
        self.faulted.update(name for failure in event.failures for name in failure.concerns)
        if self.walk.planning_round:
            self.plan_feedback = event.failures
            self.replans += event.next == "replan"
            return
        self.feedback, self.plan_feedback = event.failures, ()
        if not any(failure.rail for failure in event.failures):
            self.strongest = self.tree
        self.failed_passes = [*self.failed_passes, event.failures][-self.loop.rails.stall_after :]
        for name in event.escalated:
            self.escalations[name] = self.escalations.get(name, 0) + 1
            self.failed_passes = []
        if event.next == "replan":
            self.replans += 1
            self.failed_passes = []
            self.faulted.update(name for name, result in self.results.items() if result.role == "planner")

    def _tree_changed(self, event: ev.TreeChanged) -> None:
        if event.by == "user":
            self.stretches.append((self.stretch_start, self.tree))
            self.stretch_start, self.strongest = event.tree, None
            self._forget("approval")
        if event.by == "check" and event.node:
            self.walk.reformatted.add(event.node)
        elif event.by != "crash":
            self.walk.reformatted = set()
            self.walk.outside.append(event.paths)
        author = event.node if event.by == "crash" and event.node else NOT_A_WRITER
        self._move(author, event.tree, event.paths, Edit(NOT_A_WRITER, self.tree, event.tree))
        self.base = event.base

    def _run_ended(self, event: ev.RunEnded) -> None:
        self.ended, self.wall_seconds = event, event.wall_seconds
        if self.ended_cleanly:
            self.running, self.abort = {}, None
        if event.tree != self.tree:  # the rails put something back
            self._move(NOT_A_WRITER, event.tree, (), Edit(NOT_A_WRITER, self.tree, event.tree))
        if event.status == "aborted" and self.next == "walking":
            self.results = {name: result for name, result in self.results.items() if result.role == "planner"}
            self.walk.ended &= self.results.keys()
            self._withdraw(list(self.walk.entries))
            self.feedback, self.strongest = event.failures, None

    def _resumed(self, event: ev.RunResumed) -> None:
        for call in list(self.spend.open):
            self.spend.settle(call)
        self._forget("check")  # what they left on disk is gone, and the user may have mended what they need
        if self.ended:
            # The user has seen why it stopped, and wants another try. A limit only cut the count to a stall short.
            if self.ended.cause not in LIMITS or event.answer:
                self.failed_passes = []
            was_heard = self.ended.status == "blocked" or event.answer  # or else a stop came first, and it still stands
            for name in list(self.walk.ended):
                result = self.results[name]
                if result.verdict and (result.verdict.status == "error" or result.role in ("gate", "planner")):
                    self.walk.ended.discard(name)
                elif KINDS[result.role] == "writer" and was_heard and parse_outcome(result.reply):
                    self.walk.ended.discard(name)
                    self.faulted.add(name)
        self._redefine(event.loop)
        if event.answer:
            self.answers.append(event.answer)
        self.walk.skipped, self.walk.outside, self.assignment = {}, [], event.assignment
        self.sandboxed, self.ended, self.running = event.sandboxed, None, {}

    def _redefine(self, given: Loop) -> None:
        plan, before = self.adopted, self.given
        if plan and self.ended and self.ended.cause in LIMITS:
            plan = structs.replace(plan, limits={})  # the user wants it to go on, so their own limits hold
        if given.goal != before.goal:
            self.results, self.walk.ended, self.feedback, self.next = {}, set(), (), "start"
            plan, self.draft, self.escalations = None, "", {}
        elif (given.agents, nodes_of(given), given.verdict) != (before.agents, nodes_of(before), before.verdict):
            # A plan was vetted and approved as a part of the old definition.
            for name in Graph.of(before).plan_approvals:
                self.results.pop(name, None)
                self.walk.ended.discard(name)
            if plan:
                plan, self.next = None, "start"
        self._define(given, plan)

    def _define(self, given: Loop, plan: Plan | None) -> None:
        loop = spliced(given, plan)
        if (loop.agents, nodes_of(loop)) != (self.loop.agents, nodes_of(self.loop)):
            self._forget_redefined(loop)
        self.given, self.loop, self.adopted = given, loop, plan

    def _forget_redefined(self, loop: Loop) -> None:
        old, new = Graph.of(self.loop), Graph.of(loop)
        for name in [*self.results, *self.walk.entries]:
            step = new.steps.get(name)
            agent = step.agent or "" if step else ""
            if step != old.steps.get(name) or loop.agents.get(agent) != self.loop.agents.get(agent):
                self.results.pop(name, None)
                self.walk.ended.discard(name)
                self._withdraw([name])
        if any(step.planning and step.id not in self.results for step in new) and not self.walk.planning_round:
            self.next = "start"

    def _forget(self, kind: str) -> None:
        self.walk.ended = {name for name in self.walk.ended if KINDS[self.results[name].role] != kind}


def _panel(clone: str) -> str:
    return clone.rpartition("@")[0]
