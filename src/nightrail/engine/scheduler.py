"""One walk of the graph. Each step starts as soon as its own inputs are ready, longest remaining path first."""

import os
import time
from queue import Empty

from msgspec import structs

from nightrail.core.board import SETTLED, Board, Facts, Place
from nightrail.core.events import NodeSkipped, QuestionAsked
from nightrail.core.graph import Step
from nightrail.core.path_policy import PathPolicy, from_the_root
from nightrail.core.router import Ending
from nightrail.core.verdict import Blocked, parse_outcome
from nightrail.engine.nodes import Nodes
from nightrail.engine.prompts import Prompt
from nightrail.engine.race import Races
from nightrail.engine.sites import Site
from nightrail.journal.home import STOP
from nightrail.journal.lock import ALIVE
from nightrail.journal.state import CONFLICT

TICK_SECONDS = 0.1
MOST_OUTSIDE_CHANGES = 3  # each sends the verifiers round again
# A review beside a check of the same work waits this long, so that a quick red costs no call.
HEAD_START_SECONDS = 2.0


class Scheduler:
    def __init__(self, nodes: Nodes, board: Board) -> None:
        self.nodes, self.board, self.sites, self.standing = nodes, board, nodes.sites, nodes.standing
        self.run, self.state, self.graph = nodes.run, nodes.run.state, board.graph
        self.slots = max(1, int(self.run.loop.concurrency))
        self.races = Races(nodes, board.writers)
        self.facts = Facts({})
        self.places: dict[str, Place] = {}
        self._held_since: dict[str, float] = {}

    def walk(self) -> Facts:
        """Run every step that should run, and return what is then known."""
        try:
            self._advance()
            while self.nodes.running:
                if self._wait() or self._held_since or self.run.ending:
                    self._advance()
        finally:
            for running in self.nodes.running.values():
                running.job.cancel.set()
            for running in self.nodes.running.values():
                running.thread.join()
        self.races.keep_undecided()
        self._record_skips()
        return self.facts

    def _wait(self) -> bool:
        """Wait a moment for a node to end. Returns whether one did."""
        run, before = self.run, self.run.wall_seconds
        try:
            task = run.inbox.get(timeout=TICK_SECONDS)
        except Empty:
            task = None
        if all(running.site is None for running in self.nodes.running.values()):
            run.excuse_wall(run.wall_seconds - before)  # waiting for a person
        (run.folder / ALIVE).touch()
        if task:
            task()
        self._check_limits()
        return task is not None

    def _check_limits(self) -> None:
        run = self.run
        if (run.folder / STOP).exists():
            run.hooks.stop("stopped by `nightrail stop`")
        if run.hooks.stop.reason:
            run.halt(Ending("signal", run.hooks.stop.reason))
        elif self.nodes.running and (ending := self._out_of_time()):
            run.halt(ending)
        elif len(outside := self.state.walk.outside) >= MOST_OUTSIDE_CHANGES:
            reason = f"files keep changing under the verifiers: {', '.join(outside[-1][:5])}. Have git ignore them."
            run.halt(Ending("unsettled", reason))

    def _out_of_time(self) -> Ending | None:
        if (left := self.run.wall_left) is None or left > 0:
            return None
        return Ending("wall", f"the time is up: max_wall_minutes is {self.run.loop.rails.max_wall_minutes:g}")

    def _advance(self) -> None:
        while True:
            if not self.sites.main.occupants:
                self.nodes.checkout.absorb()
            self._check_limits()
            self.races.advance()
            self._survey()
            self._check_outcomes()
            for running in self.nodes.running.values():
                if self.run.ending or self._outdated(running.job.step, running.job.tree, running.site):
                    running.job.cancel.set()
            if self.run.ending:
                return
            ready = self._ready()
            # A result that needs no call comes first: it may change what can overlap with what.
            earlier = [result for step in ready if (result := self.standing.reusable(step))]
            for result in earlier:
                if result.node not in self.races.beaten:
                    self.nodes.reuse(result)
            if earlier or any(self._start(step) == "replayed" for step in ready):
                continue
            if self.nodes.running or not ready or self.nodes.recording.diverged or self.run.ending:
                return
            self.nodes.recording.diverged = True  # nothing more is to be had for free

    def _survey(self) -> None:
        state, board = self.state, self.board
        results = {step.id: state.results[step.id] for step in board.steps if step.id in state.walk.ended}
        beaten = dict.fromkeys(self.races.beaten)  # they have nothing left to do, and have not failed
        facts = Facts(
            verdicts={name: result.verdict for name, result in results.items()} | beaten,
            running={*self.nodes.running, *state.walk.entries},
            excused=self.standing.excused(),
            unanswered=self.nodes.unanswered,
            red_before={failure.source for failure in state.feedback},
            rail_red=bool(self.nodes.checkout.rails.red),
        )
        places = board.survey(facts)
        final = not state.walk.planning_round and all(places[step.id].state in SETTLED for step in board.writers)
        # Once the tree is the one to be delivered, or to be shown to a person, only what was said of it counts.
        asking = [step for step in board.voters if step.kind == "approval" and places[step.id].state == "ready"]
        doubted = results.keys() if final else {peer.id for step in asking for peer in board.peers[step.id]}
        if final or doubted:
            standing = {
                name: result.verdict
                for name, result in results.items()
                if name not in doubted or (name not in facts.excused and self.standing.holds(self.graph[name], result))
            }
            empty = final and state.started.kind == "round" and not self.standing.written()
            facts = structs.replace(facts, verdicts=standing | beaten, empty=empty, final=final)
            places = board.survey(facts)
        self.facts, self.places = facts, places

    def _check_outcomes(self) -> None:
        for step in self.board.writers:
            if (
                not self.run.ending
                and step.id in self.facts.verdicts.keys() & self.state.walk.ended
                and (outcome := parse_outcome(self.state.results[step.id].reply))
            ):
                if isinstance(outcome, Blocked):
                    reason = f"the agent needs {outcome.path or 'a railed path'}: {outcome.reason}"
                    self.run.halt(Ending("blocked", reason, paths=self._wanted(outcome.path)))
                else:
                    self.run.emit(QuestionAsked(node=step.id, question=outcome.question))
                    self.run.halt(Ending("question", f'"{step.id}" asks: {outcome.question}'))

    def _wanted(self, named: str) -> tuple[str, ...]:
        """The path that an agent asks for. Prose in its place would go into a push, and could not be granted."""
        here = self.nodes.checkout.folder.root
        path = from_the_root(named.strip(), (here.as_posix(), self.run.store.root.as_posix()))
        is_railed = PathPolicy(self.run.loop).is_forbidden(path)
        is_prose = len(path.split()) > 1 and not (is_railed or os.path.lexists(here / path))
        return (path,) if path and not is_prose else ()

    def _outdated(self, step: Step, tree: str, site: Site | None) -> bool:
        """Whether a running check's answer, or a racer's work, can no longer count."""
        if step.races:
            return step.id in self.races.beaten
        return step.kind == "check" and self.facts.final and not (site and site.in_place and tree == self.state.tree)

    def _ready(self) -> list[Step]:
        now = time.monotonic()
        holding = [name for name, place in self.places.items() if place.state == "holding"]
        self._held_since = {name: self._held_since.get(name, now) for name in holding}
        names = [name for name, place in self.places.items() if place.state == "ready"]
        names += [name for name, since in self._held_since.items() if now - since >= HEAD_START_SECONDS]
        turn = self.nodes.recording.turn
        return sorted(
            (self.graph[name] for name in names), key=lambda step: (turn(step.id), -self.graph.height[step.id])
        )

    def _rivals(self, step: Step) -> list[Step]:
        """The steps that are running, or may start, while `step` runs."""
        places = self.places
        unsettled = (other for other in self.board.steps if places[other.id].state not in SETTLED)
        return [other for other in unsettled if not self.graph.related(step.id, other.id)] if self.slots > 1 else []

    def _start(self, step: Step) -> str:
        run, nodes = self.run, self.nodes
        if run.ending or not self._has_room(step):
            return "waits"
        tree = self._tree_for(step)
        prompt = nodes.prompt(step, tree) if step.agent and step.kind not in ("check", "approval") else None
        if prompt and (replayed := self._replay(step, tree, prompt)):
            return replayed
        if ending := nodes.wallet.exhausted() or self._out_of_time():
            run.halt(ending._replace(reason=f'{ending.reason}, so "{step.id}" did not run'))
            return "waits"
        site = None
        if step.kind == "approval":
            if not self.sites.main.occupants and nodes.checkout.tree != tree:
                nodes.checkout.hold(tree)  # so that the person can look at the files themselves
        elif (site := self._site_for(step, tree)) is None:
            return "waits"
        nodes.start(
            step, tree, site, prompt, lambda: min(self.slots, 1 + sum(bool(each.agent) for each in self._rivals(step)))
        )
        return "started"

    def _replay(self, step: Step, tree: str, prompt: Prompt) -> str:
        """Until a replay has to pay for a call, it keeps to the order of the old run, on which its trees depend."""
        nodes, recording = self.nodes, self.nodes.recording
        if not recording.diverged and nodes.running and recording.has_earlier_writer(step.id):
            return "waits"
        if nodes.replay(step, tree, prompt):
            return "replayed"
        return "" if recording.diverged else "waits"

    def _has_room(self, step: Step) -> bool:
        others = [running.job.step for running in self.nodes.running.values()]
        if len(others) >= self.slots or (step.kind == "approval" and any(other.kind == "approval" for other in others)):
            return False
        # After a conflict, writers take turns, so that none is called a third time.
        turns = self.state.walk.voided.get(step.id) == CONFLICT
        rivals = (other for other in others if not (step.races and other.panel == step.panel))
        return not (turns and any(other.kind == "writer" for other in rivals))

    def _tree_for(self, step: Step) -> str:
        state = self.state
        again = step.id in (*state.walk.voided, *state.walk.ended, *(edit.author for edit in state.walk.edits))
        if self.slots == 1 or again or step.kind == "approval" or self._needs_main(step):
            return state.tree
        tree = self.standing.own_tree(step)
        return state.tree if step.kind == "review" and not self.standing.covers(step, tree) else tree

    def _needs_main(self, step: Step) -> bool:
        again = step.id in self.state.walk.ended
        return step.kind == "check" and (self.facts.final or again or step.node.hidden is not None)

    def _site_for(self, step: Step, tree: str) -> Site | None:
        sites = self.sites
        if step.kind == "check":
            site = sites.enter_main(step, tree)
            return site if site or self._needs_main(step) else sites.enter_worktree(step, tree)
        rivals = {other.kind for other in self._rivals(step)}
        if step.kind == "writer":
            fits = rivals <= {"approval"} and not (self.nodes.running or step.races or self.state.assignment.apart)
        else:
            shown = self.run.store.overlay(tree, self.state.base, sites.withheld(step, tree))
            fits = shown == tree and not sites.planted and rivals.isdisjoint(("writer", "check"))
            tree = shown
        return (fits and sites.enter_main(step, tree)) or sites.enter_worktree(step, tree)

    def _record_skips(self) -> None:
        state, ending = self.state, self.run.ending
        for step in self.board.steps:
            place = self.places[step.id]
            reason = place.reason or (ending.reason if ending and place.state != "done" else "")
            if reason and step.id not in state.walk.skipped and step.id not in self.nodes.unanswered:
                skip = NodeSkipped(
                    node=step.id,
                    role=step.node.role,
                    iteration=state.iteration,
                    reason=reason,
                    excused=place.state == "excused",
                )
                self.run.emit(skip)
