"""The run loop: plan, walk the graph, and route, until the work is verified or there is cause to stop."""

import threading
from collections.abc import Sequence

from nightrail.core.board import Board, Facts
from nightrail.core.errors import ConfigError
from nightrail.core.events import CheckResult, Failure, Gap, GateResult, GraphAdopted, PassEnded, PassStarted, RunEnded
from nightrail.core.router import Ending, rejection, route
from nightrail.engine.feedback import failures_of
from nightrail.engine.nodes import Nodes
from nightrail.engine.recording import Recording
from nightrail.engine.scheduler import Scheduler
from nightrail.engine.sites import Sites
from nightrail.journal.state import RunState
from nightrail.workspace.git import GitError


def drive(sites: Sites, recording: Recording | None = None) -> RunState:
    RunLoop(sites, recording or Recording()).drive()
    return sites.run.state


class RunLoop:
    def __init__(self, sites: Sites, recording: Recording) -> None:
        self.sites, self.recording = sites, recording
        self.run, self.state, self.checkout = sites.run, sites.run.state, sites.checkout
        self.failures: Sequence[Failure] = self.state.feedback
        self.gaps: list[Gap] = []
        self._reshape()

    def _reshape(self) -> None:
        self.run.reshape()
        self.nodes = Nodes(self.sites, self.recording)
        graph, policy = self.run.graph, self.run.loop.verdict.policy
        self.planning = Board(graph, graph.planning_phase - graph.plan_approvals, policy)
        self.passes = Board(graph, graph.pass_phase, policy)
        self.planners = frozenset(step.id for step in graph if step.kind == "planner")

    def drive(self) -> None:
        run, state = self.run, self.state
        try:
            self.checkout.rails.judge()
            while not run.ending:
                if state.next == "start" and state.iteration >= run.loop.rails.iteration_cap:
                    run.halt(
                        Ending("iterations", "the new definition needs another pass, and max_iterations allows none")
                    )
                    continue
                self._begin_walk()
                if state.walk.planning_round:
                    self._plan()
                else:
                    self._pass()
            self._end(run.ending)
        except (GitError, OSError) as error:
            reason = f"the run cannot go on: {error}"
            run.emit(
                RunEnded(status="halted", cause="error", reason=reason, tree=state.tree, wall_seconds=run.wall_seconds)
            )

    def _begin_walk(self) -> None:
        state = self.state
        if state.next == "round" or (state.next in ("start", "replan") and self.planners):
            number = state.walk.planning_round + 1 if state.next == "round" else 1
            self.run.emit(PassStarted(iteration=state.iteration, planning_round=number))
        elif state.next != "walking":
            self.run.emit(PassStarted(iteration=state.iteration + 1))

    def _walk(self, board: Board) -> Facts:
        facts = Scheduler(self.nodes, board).walk()
        if self.nodes.unanswered:
            names = ", ".join(f'"{name}"' for name in sorted(self.nodes.unanswered))
            self.run.halt(Ending("approval", f"parked: {names} waits for a person's approval"))
        return facts

    def _plan(self) -> None:
        """One round of planning. If the critics still object after the last, the run goes on with that plan."""
        run, state = self.run, self.state
        facts = self._walk(self.planning)
        if state.started.kind == "scan":
            run.halt(Ending("scanned", "every lens has had its turn"))
        if run.ending:
            return
        everything = failures_of(self.planning, state, facts)
        failures = [each for each in everything if each.source in run.graph.steps and run.graph[each.source].planning]
        if failures and state.walk.planning_round < max(step.node.rounds for step in run.graph if step.planning):
            run.emit(PassEnded(iteration=state.iteration, next="round", failures=tuple(failures)))
        elif (generator := run.graph.generator) and generator.id in facts.verdicts:
            self._adopt(generator.id, everything)
        elif not generator and any(name in facts.verdicts and not facts.failed(name) for name in self.planners):
            run.emit(PassEnded(iteration=state.iteration, next="pass"))
        else:
            self._give_up_planning(everything)

    def _give_up_planning(self, failures: Sequence[Failure]) -> None:
        self.failures = failures
        causes = "; ".join(f"[{failure.source}] {failure.text}" for failure in failures)
        self.run.halt(Ending("planning", f"no plan was made: {causes}"))

    def _adopt(self, planner: str, failures: list[Failure]) -> None:
        """Have a generated graph approved and splice it in, or else send it back while re-plans are left."""
        from nightrail.core.powers import new_powers
        from nightrail.engine.proposals import proposal

        run, state = self.run, self.state
        may_replan = state.replans < run.loop.rails.replan_limit
        result, plan = state.results[planner], None
        if result.verdict is None:
            try:
                plan = proposal(run, result.reply).plan
            except ConfigError as error:  # it was sound under an earlier config
                failures = [Failure(planner, f"the graph cannot be used: {error}", "", (planner,))]
        if plan is None:
            if may_replan and not (result.verdict and result.verdict.fault):
                run.emit(PassEnded(iteration=state.iteration, next="replan", failures=tuple(failures)))
            else:
                self._give_up_planning(failures)
            return
        approvals = Board(run.graph, run.graph.plan_approvals, run.loop.verdict.policy)
        facts = self._walk(approvals)
        if run.ending:
            return
        refusals = failures_of(approvals, state, facts)
        if run.graph.plan_approvals <= facts.verdicts.keys() and not refusals:
            run.emit(GraphAdopted(plan=plan, powers=new_powers(plan, run.given)))
            run.emit(PassEnded(iteration=state.iteration, next="pass"))
            self._reshape()
        elif may_replan:
            run.emit(PassEnded(iteration=state.iteration, next="replan", failures=(*failures, *refusals)))
        else:
            self.failures = refusals
            run.halt(rejection(refusals))

    def _pass(self) -> None:
        run, state, board, rails = self.run, self.state, self.passes, self.checkout.rails
        rails.judge()
        facts = self._walk(board)
        if run.ending and run.ending.abort_code:
            return
        run.emit(GateResult(iteration=state.iteration, steps=tuple(self._check_results(facts))))
        if run.ending:
            return
        if board.verified(facts) and not rails.red:
            if state.assignment.prove:
                self.nodes.proof.finding(state.tree, threading.Event())
            self.failures = ()
            verdicts = {name: verdict for name, verdict in facts.verdicts.items() if verdict}
            self.gaps = [Gap(name, gap) for name, verdict in verdicts.items() for gap in verdict.gaps]
            passed = ", ".join(name for name, verdict in verdicts.items() if verdict.status == "pass")
            run.halt(Ending("verified", f"passed: {passed}"))
            return
        self.failures = failures = (*rails.red, *failures_of(board, state, facts))
        history = [*state.failed_passes, failures]
        stronger = self._stronger_agents(failures)
        choice = route(
            run.loop.rails,
            history,
            iteration=state.iteration,
            replans=state.replans,
            planners=self.planners,
            can_escalate=bool(stronger),
        )
        if isinstance(choice, Ending):
            run.halt(choice)
        elif ending := self.nodes.wallet.exhausted():
            run.halt(ending)
        else:
            self.checkout.hold(state.tree)
            rails.elsewhere = []
            if choice == "escalate":
                run.emit(PassEnded(iteration=state.iteration, next="pass", failures=failures, escalated=stronger))
                self._reshape()
            else:
                run.emit(PassEnded(iteration=state.iteration, next=choice, failures=failures))

    def _stronger_agents(self, failures: Sequence[Failure]) -> dict[str, str]:
        """For each writer that the failures concern, the agent that its present one escalates to."""
        concerned, agents = {name for failure in failures for name in failure.concerns}, self.run.loop.agents
        writers = (step for step in self.passes.writers if step.id in concerned)
        return {step.id: above for step in writers if (above := agents[step.agent or ""].escalate)}

    def _check_results(self, facts: Facts) -> list[CheckResult]:
        return [
            CheckResult(step.id, verdict.status, self.state.results[step.id].duration_ms)
            if (verdict := facts.verdicts.get(step.id))
            else CheckResult(step.id, "excused" if step.id in facts.excused else "skipped")
            for step in self.passes.voters
            if step.kind == "check"
        ]

    def _end(self, ending: Ending) -> None:
        run, state, checkout = self.run, self.state, self.checkout
        crossed = [path for failure in checkout.rails.red for path in failure.paths]
        if ending.abort_code:
            if not state.abort:
                run.emit(
                    GateResult(
                        iteration=state.iteration,
                        steps=(),
                        abort_code=ending.abort_code,
                        reason=ending.reason,
                        paths=ending.paths,
                    )
                )
            if not state.alerts or state.abort is None or state.alerts[-1].seq < state.abort.seq:
                run.alert("gate-abort", "critical", f"{ending.reason} (code {ending.abort_code})")
            text = f"All of the last attempt was discarded, because {ending.reason}: {', '.join(ending.paths or ())}"
            self.failures = [Failure("abort", text.rstrip(": "), "", tuple(sorted(run.graph.writers)))]
            tree = checkout.put_back(None, "the run was aborted")
        else:
            tree = checkout.put_back(crossed, "it crossed a rail")
        checkout.close()
        run.emit(
            RunEnded(
                status=ending.status,
                cause=ending.cause,
                reason=ending.reason,
                tree=tree,
                files=run.store.paths(state.base, tree),
                failures=tuple(self.failures),
                gaps=tuple(self.gaps),
                abort_code=ending.abort_code,
                paths=ending.paths,
                wall_seconds=run.wall_seconds,
            )
        )
