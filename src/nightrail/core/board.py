"""Which steps may start now, which must wait, and which are not worth running."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from nightrail.core.graph import Graph, Step
from nightrail.core.loop import Policy
from nightrail.core.policy import policy_met
from nightrail.core.verdict import Verdict

# `holding`: ready, but for a check of the same work that may yet make it pointless.
State = Literal["waiting", "holding", "ready", "running", "done", "skipped", "excused"]
SETTLED = ("done", "skipped", "excused")


class Place(NamedTuple):
    state: State
    reason: str = ""


class Facts(Struct, frozen=True):
    verdicts: Mapping[str, Verdict | None]  # of the steps whose result stands; None for a writer that did its job
    running: Collection[str] = ()
    excused: Collection[str] = ()  # their `when` matches nothing
    unanswered: Collection[str] = ()
    red_before: Collection[str] = ()  # failed in the last pass
    rail_red: bool = False
    empty: bool = False  # a change is needed, and there is none
    final: bool = False  # no writer is left to change the tree

    def failed(self, name: str) -> bool:
        verdict = self.verdicts.get(name)
        return verdict is not None and verdict.status != "pass"


class Board:
    """The rules of one walk over the steps in `names`. Other steps count as done."""

    def __init__(self, graph: Graph, names: set[str], policy: Policy) -> None:
        self.graph, self.policy = graph, policy
        self.steps = graph.where(names)
        self.voters = [step for step in self.steps if step.votes]
        self.writers = [step for step in self.steps if step.kind == "writer"]
        makers = {step.id for step in graph if step.kind in ("writer", "planner")}
        self.feeds = {step.id for step in self.steps if graph.descendants[step.id] & makers}
        self._authors = {step.id: graph.ancestors[step.id] & graph.writers for step in self.steps}
        self._reviews = {step.id for step in self.steps if step.kind == "review"}
        self._approvals = {step.id for step in self.steps if step.kind == "approval"}
        self.peers = {step.id: self._peers_of(step) for step in self.voters if step.kind != "check"}

    def _peers_of(self, step: Step) -> list[Step]:
        """The verifiers whose failure would make `step` pointless, and that do not themselves wait for it."""
        ancestors, authors = self.graph.ancestors, self._authors[step.id]
        if self.graph.writers and not authors and step.id in self.feeds:
            return []  # it comes before any work
        others = [
            other
            for other in self.voters
            if other.kind != "approval" and ancestors[other.id] & self._approvals <= ancestors[step.id]
        ]
        if step.kind == "approval":
            same_work = [
                other for other in others if self._authors[other.id] == authors or other.id in ancestors[step.id]
            ]
            return same_work if step.id in self.feeds else others
        return [
            other
            for other in others
            if other.vetoes
            and self._authors[other.id] == authors
            and self.feeds.isdisjoint((step.id, other.id))
            and not ancestors[other.id] & self._reviews
        ]

    def survey(self, facts: Facts) -> dict[str, Place]:
        places: dict[str, Place] = {}
        red: dict[str, str] = {}  # the failed check above a step, with no writer between
        barred: dict[str, str] = {}  # why nothing below a step may run
        broken: dict[str, str] = {}  # the writer above a step that ended in an error
        busy: dict[str, str] = {}  # an unsettled step above, even beyond one that is done
        moot = self._moot(facts)
        for step in self.steps:
            name = step.id
            for marks in (red, barred, broken, busy):
                if mark := next((marks[parent] for parent in step.inputs if parent in marks), None):
                    marks[name] = mark
            if name in facts.running:
                place = Place("running")
            elif name in facts.verdicts:
                place = Place("done")
            elif name in busy:
                place = Place("waiting")
            elif name in facts.excused:
                place = Place("excused", "no changed path matches its `when`")
            else:
                reason = barred.get(name) or self._pointless(step, facts, red.get(name), broken.get(name), moot)
                place = Place("skipped", reason) if reason else Place("ready")
            places[name] = place
            if place.state not in SETTLED:
                busy[name] = name
            if step.kind in ("writer", "planner"):
                red.pop(name, None)
                if facts.failed(name):
                    broken[name] = name
            elif step.kind == "check" and step.vetoes and facts.failed(name):
                red[name] = name
            elif step.kind == "approval" and (facts.failed(name) or place.state == "skipped"):
                barred.setdefault(name, f'"{name}" was not approved')
        return {step.id: self._held(step, facts, places) for step in self.steps}

    def _pointless(self, step: Step, facts: Facts, red: str | None, broken: str | None, moot: str) -> str:
        if step.id in facts.unanswered:
            return "nobody answered"
        if step.votes and facts.rail_red:
            return "the work crosses a rail"
        if step.node.always and step.kind != "approval":
            return ""
        if broken and step.kind != "check":
            return f'"{broken}" ended in an error'
        if step.kind in ("writer", "planner"):
            return ""
        if red:
            return f'"{red}" failed'
        if step.probe and facts.failed(step.probe):
            return f'the probe "{step.probe}" failed'
        if step.kind == "check" or not step.votes:
            return ""
        failed_peers = [peer.id for peer in self.peers[step.id] if facts.failed(peer.id)]
        if failed_peers and not self._winnable(facts, failed_peers):
            return "the work has already failed"
        if moot == "lost":
            return "the pass has already failed"
        needed = step.vetoes or (step.kind == "approval" and self.graph.descendants[step.id])
        return "the policy is already met" if moot == "won" and not needed else ""

    def _moot(self, facts: Facts) -> str:
        """`lost` or `won` once no review can change how the pass ends."""
        if any(facts.failed(step.id) for step in self.writers):
            return "lost"
        if not facts.final:
            return ""
        if facts.empty or not self._winnable(facts, facts.verdicts):
            return "lost"
        passed = {name for name in facts.verdicts if not facts.failed(name)}
        return "won" if policy_met(self.policy, self._counted(facts), passed) else ""

    def _winnable(self, facts: Facts, decided: Collection[str]) -> bool:
        """Whether the pass could be won, were all but the failures among `decided` to pass."""
        lost = {name for name in decided if facts.failed(name)}
        voters = self._counted(facts)
        if any(step.vetoes and step.id in lost for step in voters):
            return False
        return policy_met(self.policy, voters, {step.id for step in voters} - lost)

    def _counted(self, facts: Facts) -> list[Step]:
        return [step for step in self.voters if step.id not in facts.excused]

    def _held(self, step: Step, facts: Facts, places: dict[str, Place]) -> Place:
        place = places[step.id]
        if place.state != "ready":
            return place
        if step.probe and step.kind == "review" and places[step.probe].state not in SETTLED:
            return Place("waiting")
        awaited = {peer.id for peer in self.peers.get(step.id, ()) if places[peer.id].state not in SETTLED}
        if step.kind == "approval":
            too_soon = awaited or not (facts.final or step.planning or step.id in self.feeds)
            return Place("waiting") if too_soon else place
        if not awaited or step.node.always:
            return place
        return Place("holding" if awaited.isdisjoint(facts.red_before) else "waiting")

    def verified(self, facts: Facts) -> bool:
        """Whether a finished walk verifies the tree. What did not run has not passed."""
        voters = self._counted(facts)
        passed = {name for name in facts.verdicts if not facts.failed(name)}
        required = [*self.writers, *(step for step in voters if step.vetoes)]
        return (
            facts.final
            and not (facts.rail_red or facts.empty)
            and all(step.id in passed for step in required)
            and policy_met(self.policy, voters, passed)
        )
