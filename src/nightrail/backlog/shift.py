"""One item's turn in a night: its round, its landing, and the keeper's word on it."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nightrail.backlog.briefing import briefing, own_loop, rulings
from nightrail.backlog.crew import Crew
from nightrail.backlog.door import Door
from nightrail.backlog.failures import describe, likeness
from nightrail.backlog.items import Item
from nightrail.backlog.keeper import Conclusion, Intent, Keeper
from nightrail.backlog.landing import Candidate, Checked, Landing
from nightrail.backlog.recheck import recheck
from nightrail.backlog.rounds import RoundRequest, RoundResult, saved_round
from nightrail.core.commit_message import commit_message
from nightrail.core.errors import ConfigError
from nightrail.core.events import Assignment, CheckResult, Origin
from nightrail.core.grants import Exemption, lapse
from nightrail.core.graph import Graph
from nightrail.core.path_policy import PathPolicy
from nightrail.core.plan import spliced
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks, Stop
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop
from nightrail.workspace.pool import Worktree


class Yard(NamedTuple):
    """What the rounds of a night share."""

    workshop: Workshop
    origin: Origin
    keeper: Keeper
    landing: Landing
    crew: Crew
    purse: Wallet
    red_base: dict[str, str]  # the output of each check that failed on the branch, until it passes there


class Shift:
    def __init__(self, yard: Yard, item: Item, number: int, slot: Worktree, hooks: Hooks) -> None:
        self.yard, self.keeper, self.item, self.number, self.slot = yard, yard.keeper, item, number, slot
        self.workshop, self.origin, self.door = yard.workshop, yard.origin, yard.keeper.door
        self.hooks = replace(hooks, still_granted=lambda: self.door.open_paths(item))
        self.result: RoundResult | None = None
        self.closing: Ending | None = None  # why no further round should start
        self.checked_out = self.set_aside = self._merged = False
        self._intent: Intent | None = None
        self._checks: tuple[CheckResult, ...] = ()
        self._lapsed: list[str] = []

    def work(self) -> Conclusion:
        keeper, item = self.keeper, self.item
        try:
            request = self._request()
        except ConfigError as error:
            return keeper.failed(item, f"gate red: its loopfile cannot be used: {error}", str(error))
        result = self.result = self.yard.crew.play(request, self.workshop, self.slot, self.hooks)
        ended = result.ended
        if ended.cause == "verified":
            return self._land(replace(request, loop=spliced(request.loop, result.plan)), result)
        if result.asked:
            return keeper.asked(item, result.asked, ended.reason)
        if ended.status == "blocked":
            had = request.assignment.granted if ended.cause == "blocked" else ()
            is_config = PathPolicy(request.loop).is_config  # no grant opens it, so none is asked for
            return keeper.blocked(item, [path for path in ended.paths or () if not is_config(path)], ended.reason, had)
        if ended.cause == "config" and result.kept:
            self.set_aside = True  # the fault may be this item's alone
            return keeper.keep(item, ended.reason, likeness=ended.reason)
        if result.kept:
            self.closing = Ending(ended.cause, ended.reason)
            return keeper.keep(item, ended.reason)
        return keeper.failed(item, describe(result), likeness(result))

    def _request(self) -> RoundRequest:
        yard, item, shared = self.yard, self.item, self.yard.workshop
        if item.file and (path := shared.store.root / item.file) != Path(yard.origin.config or ""):
            self.workshop = shared.for_loop(own_loop(path, shared.loop, self.hooks.adapters))
            self.origin = Origin(
                config=str(path),
                guarded=tuple(filter(None, (yard.origin.config, *yard.origin.guarded))),
                project_checks=tuple(step.node.run for step in Graph.of(shared.loop) if step.node.run),
            )
            self.door = Door(self.keeper.database, self.workshop.loop.rails.exemptions)
        head = yard.landing.branch.tip()
        tree, asked = yard.landing.bridge.tree_of(head), self.keeper.questions.of(item)
        red, own = dict(yard.red_base), self.workshop is shared
        assert item.run_id
        # Kept work may use a grant that has run out since. That blocks the item; it is no crossing of a rail.
        saved = saved_round(shared, item.run_id)
        used = (
            set(saved.state.assignment.granted).intersection(shared.store.paths(saved.state.base, saved.state.tree))
            if saved
            else set()
        )
        assignment = Assignment(
            item=item.id,
            briefing=tuple(briefing(item, self.door, asked, red if own else {})),
            granted=tuple(sorted(used.union(self.door.open_paths(item)))),
            prove=True,
            green_base=own and not red,
            failed_attempts=item.attempts,
        )
        loop = replace(self.workshop.loop, goal=item.text)
        return RoundRequest(item.run_id, loop, self.origin, assignment, head, tree, rulings(asked))

    def _land(self, request: RoundRequest, result: RoundResult) -> Conclusion:
        keeper, item, landing = self.keeper, self.item, self.yard.landing
        hooks = replace(self.hooks, purse=None, on_state=None)  # checks are free, so a spent budget does not stop them

        def check(below: str, merged: str, stop: Stop) -> Checked:
            self._merged = merged != result.ended.tree
            return recheck(request, self.workshop, self.slot, below, merged, replace(hooks, stop=stop))

        def commit(parent: str, checked: Checked) -> str | None:
            grants = self._grants_used(request, result)
            if self._lapsed:
                return None
            exempt = {grant.path: grant.actor for grant in grants.values()}
            message = commit_message(item.text, replace(result.evidence, checks=checked.checks), exempt, item.id)
            made = landing.bridge.commit(parent, checked.tree, message)
            self._intent, self._checks = Intent(landing.branch.ref, made, self.number, list(grants)), checked.checks
            keeper.intend(item, self._intent)
            return made

        passed = None if self.yard.crew.is_remote else result.evidence.checks  # no worker's word is taken for that
        candidate = Candidate(item.id, result.base, result.ended.tree, passed, check, commit)
        outcome, detail = landing.land(candidate)
        if outcome == "landed" and self._intent:
            for each in self._checks:
                if each.status == "pass" and self.workshop is self.yard.workshop:
                    self.yard.red_base.pop(each.name, None)
            return keeper.landed(item, self._intent)
        self._grants_used(request, result)
        if self._lapsed:
            return keeper.blocked(item, self._lapsed, lapse(self._lapsed).reason, ())
        if outcome == "conflict":
            return keeper.redo(item, "conflict at landing: work that landed first changed the same lines")
        if outcome == "red" and self.yard.crew.is_remote and not self._merged:
            headline, _, evidence = detail.partition("\n")
            failure = f"{headline} (here, though it passed on its worker)\n{evidence}"
            return keeper.failed(item, failure, failure)
        if outcome == "red":
            return keeper.redo(item, f"{detail}\nThat was at landing, together with the work that landed first.")
        self.checked_out = outcome == "checked_out"
        why = f"{landing.branch.name} is checked out in {detail}" if self.checked_out else "the night was stopped"
        return keeper.keep(item, f"verified, but not landed: {why}")

    def _grants_used(self, request: RoundRequest, result: RoundResult) -> dict[int, Exemption]:
        """The valid grants that the work needs. Those of its paths that have none any more go into `_lapsed`."""
        used = set(request.assignment.granted).intersection(result.ended.files)
        grants = {row: grant for row, grant in self.door.open_for(self.item).items() if grant.path in used}
        self._lapsed = sorted(used.difference(grant.path for grant in grants.values()))
        return grants
