"""Races. Each clone's work is held back as an entry, and the first entry to pass the rails and checks is taken."""

import threading
import time

from nightrail.core.events import Dropped, EntryJudged, NodeEnded, Placing
from nightrail.core.globs import Globs
from nightrail.core.graph import Step
from nightrail.core.loop import as_list
from nightrail.core.router import Ending
from nightrail.core.verdict import parse_outcome
from nightrail.engine.checks import run_command
from nightrail.engine.job import Job
from nightrail.engine.nodes import Nodes, Running
from nightrail.engine.sites import Site

# With no winner, the run goes on from the entry that came nearest.
NEAREST_FIRST: tuple[Placing, ...] = ("passed", "failed", "asked", "unchanged", "rail", "error", "interlock")


class Races:
    def __init__(self, nodes: Nodes, steps: list[Step]) -> None:
        self.nodes, self.run, self.state, self.sites = nodes, nodes.run, nodes.run.state, nodes.sites
        self.fields: dict[str | None, list[Step]] = {}
        for step in steps:
            if step.races:
                self.fields.setdefault(step.panel, []).append(step)

    @property
    def beaten(self) -> set[str]:
        """The clones of the races that are over, but for those whose work was taken."""
        ended = self.state.walk.ended
        over = (field for field in self.fields.values() if any(step.id in ended for step in field))
        return {step.id for field in over for step in field} - ended

    def advance(self) -> None:
        walk = self.state.walk
        for field in self.fields.values():
            for step in field:
                unjudged = step.id in walk.entries and step.id not in walk.placings
                if unjudged and step.id not in self.nodes.running and not self.run.ending:
                    self._judge(step, walk.entries[step.id])
            judged = [walk.placings[step.id] for step in field if step.id in walk.placings]
            best = min(judged, key=lambda each: (NEAREST_FIRST.index(each.placing), each.seq), default=None)
            if best and (best.placing == "passed" or len(judged) == len(field)) and not self.run.ending:
                self._take(best, field)

    def keep_undecided(self) -> None:
        for entry in self.state.walk.entries.values():
            self._drop(entry, "was entered in a race that the run did not finish")

    def _take(self, best: EntryJudged, field: list[Step]) -> None:
        entries = self.state.walk.entries
        for step in field:
            if step.id != best.node and step.id in entries:
                self._drop(entries[step.id], "lost the race")
        self.nodes.checkout.rails.elsewhere += self.nodes.held_back.pop(best.node, [])
        self.nodes.take_notes(self.run.graph[best.node])
        self.nodes.take(self.run.graph[best.node], entries[best.node])

    def _drop(self, entry: NodeEnded, why: str) -> None:
        if entry.output and entry.paths:
            self.run.emit(
                Dropped(reason=f'"{entry.node}" {why}', kept=entry.output, against=entry.tree, paths=entry.paths)
            )

    def _judge(self, step: Step, entry: NodeEnded) -> None:
        tree = entry.output or entry.tree
        crossed = self.nodes.checkout.rails.crossed_by(tree, self.nodes.held_back.get(step.id, []))
        if isinstance(crossed, Ending):
            reason = f"{crossed.reason}: {', '.join(crossed.paths or ())}".rstrip(": ")
            self.run.alert("race-interlock", "warning", f'"{step.id}" is out of the race, as {reason}')
            self._place(step, "interlock", reason)
        elif entry.verdict:
            self._place(step, "error", entry.verdict.evidence)
        elif crossed:
            self._place(step, "rail", f"it crosses {', '.join(failure.source for failure in crossed)}")
        elif parse_outcome(entry.reply):
            self._place(step, "asked", "it needs a person")
        elif not entry.paths or tree == self.state.base:  # on a green base, that would win every race
            self._place(step, "unchanged", "it changed nothing")
        else:
            self._start_checks(step, tree)

    def _place(self, step: Step, placing: Placing, reason: str) -> None:
        self.run.emit(EntryJudged(node=step.id, placing=placing, reason=reason))

    def _start_checks(self, step: Step, tree: str) -> None:
        site = self.sites.enter_worktree(step, tree)
        job = Job(step=step, tree=tree, cwd=site.folder.root)

        def finish(failure: str) -> None:
            del self.nodes.running[step.id]
            self.sites.leave(site, step)
            self.nodes.checkout.unwatched = True
            self.nodes.checkout.exposed |= not self.state.sandboxed
            if step.id in self.state.walk.entries and not self.run.must_stop(job.cancel):
                self._place(step, "failed" if failure else "passed", failure or "it passes the checks")

        def work() -> None:
            try:
                failure = self._first_failure(job, site)
            except BaseException as error:  # a thread that died in silence would hang the run
                failure = f"its checks could not run: {error}"
            self.run.inbox.put(lambda: finish(failure))

        self.nodes.running[step.id] = Running(job, site, threading.Thread(target=work, name=step.id), time.monotonic())
        self.nodes.running[step.id].thread.start()

    def _first_failure(self, entry: Job, site: Site) -> str:
        run = self.run
        paths = run.store.paths(self.state.base, entry.tree)
        for check in run.graph.finish_line(entry.step):
            if check.node.when and not any(map(Globs(as_list(check.node.when)).matches, paths)):
                continue
            job = Job(step=check, tree=entry.tree, cwd=entry.cwd, env=run.variables(check), cancel=entry.cancel)
            self.sites.prepare(site, job)
            outcome = run_command(run, job)
            if outcome.verdict is None or outcome.verdict.status != "pass":
                return f'"{check.id}" failed: {outcome.verdict.evidence if outcome.verdict else outcome.void}'
        return ""
