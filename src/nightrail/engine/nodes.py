"""Starting a node in its own thread, and recording how it ended. A node never raises."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, structs

from nightrail.core.change import Change
from nightrail.core.digest import signature
from nightrail.core.errors import Fault, NightrailError
from nightrail.core.events import Dropped, NodeEnded, NodeStarted, QuestionAsked
from nightrail.core.graph import Step
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE
from nightrail.core.verdict import Verdict
from nightrail.engine.answers import keep_answer
from nightrail.engine.calls import Caller
from nightrail.engine.checks import run_command
from nightrail.engine.context import Approval
from nightrail.engine.job import Job, Outcome
from nightrail.engine.notes import copy_notes, notes_name, read_notes
from nightrail.engine.prompts import Brief, Prompt, build_prompt, flagged, visible_outputs, with_finding
from nightrail.engine.proof import Proof
from nightrail.engine.recording import Recording
from nightrail.engine.settle import capture_work, settle_verifier, tidy, why_unchanged
from nightrail.engine.sites import Site, Sites
from nightrail.engine.standing import Standing
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import SetupFailed
from nightrail.journal.home import make_private
from nightrail.journal.lock import ALIVE
from nightrail.journal.state import CONFLICT, ENTERED

UNANSWERED = "nobody answered"
BEATEN = "another clone won the race"


class Running(Struct):
    job: Job
    site: Site | None
    thread: threading.Thread
    began: float


class Nodes:
    def __init__(self, sites: Sites, recording: Recording) -> None:
        self.run, self.sites, self.checkout, self.recording = sites.run, sites, sites.checkout, recording
        self.standing = Standing(self.run.graph, self.run.state, self.run.store)
        self.wallet = Wallet(self.run.loop.rails, self.run.state.spend.total, self.run.hooks.purse)
        self.proof = Proof(sites, self.standing)
        self.running: dict[str, Running] = {}
        self.unanswered: set[str] = set()
        self.held_back: dict[str, list[Change]] = {}  # what each racer did to ignored files

    def prompt(self, step: Step, tree: str) -> Prompt:
        run = self.run
        name = self._notes_name(step)
        diff = self.standing.diff(step, tree, run.logs) if step.kind == "review" and step.votes else ""
        notes = name and read_notes(self.checkout.folder.root, name)
        brief = Brief(self.standing.outputs(step), diff, name, notes, self.sites.withheld(step, tree) if diff else ())
        return build_prompt(run.loop, run.graph, self.checkout.rails.policy, run.state, step, brief)

    def _notes_name(self, step: Step) -> str:
        return notes_name(self.checkout.folder.root) if step.kind == "writer" and step.node.context == "fresh" else ""

    def reuse(self, earlier: NodeEnded) -> None:
        """Carry an earlier walk's result into this one. Its work is in the tree already."""
        fresh = {"key": "", "output": None, "merged": None, "paths": (), "call": None, "usage": NO_USAGE, "note": ""}
        self.run.emit(structs.replace(earlier, iteration=self.run.state.iteration, duration_ms=0, cached=True, **fresh))

    def replay(self, step: Step, tree: str, prompt: Prompt) -> bool:
        """Take the step's result from the run that is being replayed, if that has one."""
        recorded = self.recording.answer(prompt.key, tree)
        if recorded:
            self.take(step, structs.replace(recorded, tree=tree, duration_ms=0), cached=True)
        return recorded is not None

    def take(self, step: Step, result: NodeEnded, *, cached: bool = False) -> None:
        """Make a result that is paid for already the step's own, and merge its work."""
        outcome = Outcome(reply=result.reply, verdict=result.verdict, signature=result.signature, agent=result.agent)
        job = Job(step=step, tree=result.tree, cwd=self.checkout.folder.root, key=result.key)
        self._record(job, outcome, result.output, note=result.note, duration_ms=result.duration_ms, cached=cached)

    def take_notes(self, winner: Step) -> None:
        if (name := self._notes_name(winner)) and ((kept := self._racers_notes(winner)) / name).exists():
            copy_notes(name, kept, self.checkout.folder.root)

    def _racers_notes(self, step: Step) -> Path:
        """They are held back with its work."""
        return make_private(self.run.folder / "notes" / str(list(self.run.graph.steps).index(step.id)))

    def start(
        self, step: Step, tree: str, site: Site | None, prompt: Prompt | None, contenders: Callable[[], int]
    ) -> None:
        run = self.run
        job = Job(
            step=step,
            tree=tree,
            cwd=site.folder.root if site else self.checkout.folder.root,
            env=run.variables(step),
            contenders=contenders,
        )
        job.prompt, job.key = prompt or ("", "")
        approval = self._approval(job) if step.kind == "approval" else None
        in_place = bool(site and site.in_place)
        (run.folder / ALIVE).touch()
        run.emit(
            NodeStarted(
                node=step.id, role=step.node.role, iteration=run.state.iteration, agent=step.agent, in_place=in_place
            )
        )

        def work() -> None:
            outcome, kept = self._outcome(job, site, approval), None
            if site and outcome.call and not outcome.void:
                kept = keep_answer(run, site.folder.index.parent, self._ended(job, outcome))

            def finish() -> None:
                self._finish(self.running.pop(step.id), outcome, approval.subject if approval else tree)
                if kept:
                    kept.unlink(missing_ok=True)

            run.inbox.put(finish)

        self.running[step.id] = Running(job, site, threading.Thread(target=work, name=step.id), time.monotonic())
        self.running[step.id].thread.start()

    def _outcome(self, job: Job, site: Site | None, approval: Approval | None) -> Outcome:
        run, step = self.run, job.step
        try:
            if approval:
                return self._ask(approval)
            assert site
            try:
                self.sites.prepare(site, job)
            except SetupFailed as error:
                if run.must_stop(job.cancel):
                    return Outcome(void="it was stopped")
                if job.tree == run.state.base:
                    raise
                if step.kind == "check":  # the work broke it, and a writer may mend it
                    return Outcome(reply=str(error), verdict=Verdict("fail", "workspace.setup fails on this work"))
            if step.kind == "check":
                return run_command(run, job)
            if step.kind == "review" and step.votes and run.state.assignment.prove:
                job.prompt = with_finding(job.prompt, self.proof.finding(job.tree, job.cancel))
            if name := self._notes_name(step):
                copy_notes(name, self.checkout.folder.root, job.cwd)
            outcome = Caller(run, self.wallet, job).answer()
            if step.node.generates:
                from nightrail.engine.proposals import vetted

                return vetted(run, outcome)
            return outcome
        except NightrailError as error:
            run.halt(Ending("config", f'"{step.id}" cannot run: {error}'))
            return Outcome(verdict=Verdict.error(Fault("config", str(error))), void=str(error))
        except BaseException as error:  # a thread that died in silence would hang the run
            return Outcome.failed(Fault("transient", f"{type(error).__name__}: {error}"))

    def _approval(self, job: Job) -> Approval:
        run, step = self.run, job.step
        results = self.standing.outputs(step)
        outputs, diff = visible_outputs(step, results), self.standing.diff(step, job.tree, run.logs)
        deadline = time.monotonic() + (run.loop.rails.gate_timeout or float("inf"))
        approval = Approval(
            step.id,
            step.node.prompt or f'Approve "{step.id}"?',
            job.tree,
            run.store.paths(run.state.base, job.tree),
            diff,
            outputs,
            tuple(flagged(results, outputs, diff)),
            lambda: job.cancel.is_set() or time.monotonic() > deadline,
        )
        if step.planning:
            from nightrail.engine.proposals import about_plan

            return about_plan(run, step, approval)
        return approval

    def _ask(self, approval: Approval) -> Outcome:
        answer = self.run.hooks.approve(approval) if self.run.hooks.approve else None
        if answer is None:
            return Outcome(void=UNANSWERED, reply=approval.question)
        if answer is True:
            return Outcome(verdict=Verdict("pass", "approved"))
        return Outcome(verdict=Verdict("fail", answer or "rejected"), signature=signature([answer or ""]))

    def _finish(self, running: Running, outcome: Outcome, subject: str) -> None:
        job, site, step = running.job, running.site, running.job.step
        run, checkout = self.run, self.checkout
        duration_ms = round((time.monotonic() - running.began) * 1000)
        if not self.sites.main.occupants or not (site and self.sites.can_write(step)):
            checkout.unwatched = True
        checkout.exposed |= site is not None and not site.in_place and not run.state.sandboxed
        output, note = None, ""
        if site is None:
            if outcome.void and not job.cancel.is_set():
                self.unanswered.add(step.id)
                run.emit(QuestionAsked(node=step.id, question=outcome.reply, tree=subject))
        elif not site.ready:
            pass  # its worktree could not be made
        elif step.kind == "writer":
            if step.races:
                self.held_back[step.id] = []
            output = capture_work(self.sites, site, self.held_back.get(step.id, checkout.rails.elsewhere))
            note = why_unchanged(outcome, run.state.sandboxed) if output == job.tree else ""
            if name := self._notes_name(step):
                copy_notes(name, job.cwd, self._racers_notes(step) if step.races else self.checkout.folder.root)
        else:
            settle_verifier(self.sites, site, step, outcome)
            self.recording.reuse_feedback(job, outcome)
        if step.races:
            beaten = any(run.graph[name].panel == step.panel for name in run.state.walk.ended)
            outcome.void = BEATEN if beaten else outcome.void or ENTERED
        self._record(job, outcome, output, note=note, duration_ms=duration_ms, in_place=bool(site and site.in_place))
        if site:
            self.sites.leave(site, step)
            tidy(self.sites, site, step)

    def _record(
        self,
        job: Job,
        outcome: Outcome,
        output: str | None,
        *,
        note: str,
        duration_ms: int = 0,
        in_place: bool = False,
        cached: bool = False,
    ) -> None:
        run, state, step = self.run, self.run.state, job.step
        held_back = step.races and bool(outcome.void)
        merged = None if held_back else output and run.store.merge(job.tree, state.tree, output)
        paths = run.store.paths(job.tree, output) if output else ()
        strayed = output and self.checkout.rails.strayed  # so its tree is not all that it did, and cannot be replayed
        ended = self._ended(job, outcome)
        run.emit(
            structs.replace(
                ended,
                key="" if strayed else ended.key,
                note=note,
                output=output,
                merged=merged,
                paths=paths,
                duration_ms=duration_ms,
                in_place=in_place,
                cached=cached,
                void=outcome.void or (CONFLICT if output and not merged else ""),
            )
        )
        if output and paths and not merged and outcome.void != ENTERED:
            why = "was stopped in a race" if held_back else "conflicted with another writer"
            run.emit(Dropped(reason=f'"{step.id}" {why}', kept=output, against=job.tree, paths=paths))
        if step.kind != "approval":
            self.checkout.rails.judge()

    def _ended(self, job: Job, outcome: Outcome) -> NodeEnded:
        """All that is known of a node's end before its files have been looked at."""
        step = job.step
        return NodeEnded(
            node=step.id,
            role=step.node.role,
            iteration=self.run.state.iteration,
            tree=job.tree,
            key=step.node.run or job.key,
            agent=outcome.agent or step.agent,
            reply=outcome.reply,
            verdict=outcome.verdict,
            signature=outcome.signature,
            exit_code=outcome.exit_code,
            log=outcome.log,
            call=outcome.call,
            usage=outcome.usage,
        )
