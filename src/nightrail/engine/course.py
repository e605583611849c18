"""What the run loop keeps between its walks of the graph, and how it ends a run."""

from nightrail.core.board import Board, Facts
from nightrail.core.events import CheckResult, Failure, Gap
from nightrail.core.router import Ending
from nightrail.engine.nodes import Nodes
from nightrail.engine.recording import Recording
from nightrail.engine.scheduler import Scheduler
from nightrail.engine.sites import Sites


class Course:
    def __init__(self, sites: Sites, recording: Recording) -> None:
        self._sites, self._recording = sites, recording
        self.run, self.state, self.checkout, self.rails = (
            sites.run,
            sites.run.state,
            sites.checkout,
            sites.checkout.rails,
        )
        self.failures: tuple[Failure, ...] = self.state.feedback
        self._gaps: tuple[Gap, ...] = ()
        self.reshape()

    def reshape(self) -> None:
        """After the graph has changed, by a plan or an escalation."""
        self.run.reshape()
        self.nodes = Nodes(self._sites, self._recording)
        graph, policy = self.run.graph, self.run.loop.verdict.policy
        self.planning = Board(graph, graph.planning_phase - graph.plan_approvals, policy)
        self.passes = Board(graph, graph.pass_phase, policy)
        self.planners = frozenset(step.id for step in graph if step.kind == "planner")

    def walk(self, board: Board) -> Facts:
        facts = Scheduler(self.nodes, board).walk()
        if self.nodes.unanswered:
            names = ", ".join(f'"{name}"' for name in sorted(self.nodes.unanswered))
            self.run.halt(Ending("approval", f"parked: {names} waits for a person's approval"))
        return facts

    def check_results(self, facts: Facts) -> tuple[CheckResult, ...]:
        return tuple(
            CheckResult(step.id, verdict.status, self.state.results[step.id].duration_ms)
            if (verdict := facts.verdicts.get(step.id))
            else CheckResult(step.id, "excused" if step.id in facts.excused else "skipped")
            for step in self.passes.voters
            if step.kind == "check"
        )

    def stronger_agents(self) -> dict[str, str]:
        """For each writer that the failures concern, the agent that its present one escalates to."""
        concerned, agents = {name for failure in self.failures for name in failure.concerns}, self.run.loop.agents
        writers = (step for step in self.passes.writers if step.id in concerned)
        return {step.id: above for step in writers if (above := agents[step.agent or ""].escalate)}

    def verify(self, facts: Facts) -> None:
        verdicts = {name: verdict for name, verdict in facts.verdicts.items() if verdict}
        self.failures = ()
        self._gaps = tuple(Gap(name, gap) for name, verdict in verdicts.items() for gap in verdict.gaps)
        passed = ", ".join(name for name, verdict in verdicts.items() if verdict.status == "pass")
        self.run.halt(Ending("verified", f"passed: {passed}"))

    def end(self, ending: Ending) -> None:
        run, state, checkout = self.run, self.state, self.checkout
        if ending.abort_code:
            self._raise_alarm(ending)
            text = f"All of the last attempt was discarded, because {ending.reason}: {', '.join(ending.paths or ())}"
            self.failures = (Failure("abort", text.rstrip(": "), "", tuple(sorted(run.graph.writers))),)
            tree = checkout.put_back(None, "the run was aborted")
        else:
            tree = checkout.put_back(
                [path for failure in self.rails.red for path in failure.paths], "it crossed a rail"
            )
        checkout.close()
        files = run.store.paths(state.base, tree)
        run.emit(
            ending.event(tree, files=files, failures=self.failures, gaps=self._gaps, wall_seconds=run.wall_seconds)
        )

    def _raise_alarm(self, ending: Ending) -> None:
        """A crash may have come after one of its events, or both."""
        state, (gate, alert) = self.state, ending.abort_events(self.state.iteration)
        if not state.abort:
            self.run.emit(gate)
        if not state.alerts or state.abort is None or state.alerts[-1].seq < state.abort.seq:
            self.run.emit(alert)
