"""Landing a round's verified work, with the grants that it used."""

from collections.abc import Iterator

from msgspec.structs import replace

from nightrail.backlog.briefing import Order
from nightrail.backlog.items import Item
from nightrail.backlog.keeper import Conclusion, Intent
from nightrail.backlog.landing import Candidate, Checked
from nightrail.backlog.recheck import recheck
from nightrail.backlog.rounds import RoundResult
from nightrail.backlog.yard import Yard
from nightrail.core.commit_message import commit_message
from nightrail.core.events import CheckResult
from nightrail.core.grants import Exemption, lapse
from nightrail.core.graph import Graph
from nightrail.core.loop import Check, Loop
from nightrail.core.plan import spliced
from nightrail.engine.context import Hooks, Stop
from nightrail.workspace.pool import Worktree


class Delivery:
    def __init__(self, yard: Yard, item: Item, order: Order, result: RoundResult, number: int) -> None:
        self.yard, self.item, self.order, self.result, self.number = yard, item, order, result, number
        self._exempt = set(order.request.assignment.granted).intersection(result.ended.files)
        self._was_merged = False
        self._made: tuple[Intent, tuple[CheckResult, ...]] | None = None

    def land(self, slot: Worktree, hooks: Hooks) -> Conclusion:
        yard, result, request = self.yard, self.result, self.order.request
        loop = spliced(request.loop, result.plan)
        more = [] if self.order.workshop is yard.workshop else list(_checks_beyond(loop, yard))
        request = replace(request, loop=replace(loop, checks=[*loop.checks, *more]))
        hooks = replace(hooks, purse=None)  # checks are free, so a spent budget does not stop them

        def check(below: str, merged: str, stop: Stop) -> Checked:
            self._was_merged = below != result.base
            return recheck(request, self.order.workshop, slot, below, merged, replace(hooks, stop=stop))

        passed = None if more or yard.crew.is_remote else result.evidence.checks  # no worker's word is taken for that
        landed = yard.landing.land(Candidate(self.item.id, result.base, result.ended.tree, passed, check, self._commit))
        if landed.outcome != "landed":
            return self._unlanded(*landed)
        assert self._made
        intent, checks = self._made
        for each in checks if self.order.workshop is yard.workshop else ():
            if each.status == "pass":
                yard.red_base.pop(each.name, None)
        return yard.keeper.landed(self.item, intent)

    def _commit(self, parent: str, checked: Checked) -> str | None:
        grants, lapsed = self._grants()
        if lapsed:
            return None
        exempt, landing = {grant.path: grant.actor for grant in grants.values()}, self.yard.landing
        evidence = replace(self.result.evidence, checks=checked.checks)
        made = landing.bridge.commit(
            parent, checked.tree, commit_message(self.item.text, evidence, exempt, self.item.id)
        )
        self._made = Intent(landing.branch.ref, made, self.number, list(grants)), checked.checks
        self.yard.keeper.intend(self.item, self._made[0])
        return made

    def _grants(self) -> tuple[dict[int, Exemption], list[str]]:
        """The valid grants that the work needs, and those of its paths that have none any more."""
        grants = {row: each for row, each in self.order.door.open_for(self.item).items() if each.path in self._exempt}
        return grants, sorted(self._exempt.difference(grant.path for grant in grants.values()))

    def _unlanded(self, outcome: str, detail: str) -> Conclusion:
        keeper, item = self.yard.keeper, self.item
        if lapsed := self._grants()[1]:
            return keeper.blocked(item, lapsed, lapse(lapsed).reason, ())
        if outcome == "conflict":
            return keeper.redo(item, "conflict at landing: work that landed first changed the same lines")
        if outcome == "red" and not self._was_merged:  # so it is the work's own fault
            headline, _, evidence = detail.partition("\n")
            here = " (here, though it passed on its worker)" * self.yard.crew.is_remote
            return keeper.failed(item, f"{headline}{here}\n{evidence}", detail)
        if outcome == "red":
            return keeper.redo(item, f"{detail}\nThat was at landing, together with the work that landed first.")
        if outcome == "checked_out":
            why = f"verified, but not landed: {self.yard.landing.branch.name} is checked out in {detail}"
            return keeper.keep(item, why)._replace(waits_for="the branch")
        return keeper.keep(item, "verified, but not landed: the night was stopped")


def _checks_beyond(own: Loop, yard: Yard) -> Iterator[Check]:
    """The project's checks that an item's own loop lacks, and could turn red. In its graph they would be votes."""
    has = [(step.node.run, step.node.when) for step in Graph.of(own) if step.kind == "check" and step.vetoes]
    for step in Graph.of(yard.workshop.loop).free_checks:
        node, name = step.node, f"project:{step.id}"
        if node.run and step.vetoes and step.id not in yard.red_base and (node.run, node.when) not in has:
            yield Check(name=name, run=node.run, timeout_ms=node.timeout_ms, when=node.when, hidden=node.hidden)
