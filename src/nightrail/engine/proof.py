"""Running the tests that a change brings on the base, without the rest of the change."""

import threading

from nightrail.core.events import Finding, TestsTried
from nightrail.core.graph import Step
from nightrail.engine.checks import run_command
from nightrail.engine.job import Job, Outcome
from nightrail.engine.sites import Site, Sites
from nightrail.engine.standing import Standing
from nightrail.engine.workshop import SetupFailed


class Proof:
    def __init__(self, sites: Sites, standing: Standing) -> None:
        self.sites, self.run, self.standing = sites, sites.run, standing
        self._site: Site | None = None
        self._lock = threading.Lock()

    def finding(self, tree: str, cancel: threading.Event) -> Finding | None:
        """None if the change brings no tests, or the run is stopped first."""
        from nightrail.core.protect import is_test

        run, state = self.run, self.run.state
        tests = [
            each.path for each in run.store.changes(state.base, tree) if each.kind != "deleted" and is_test(each.path)
        ]
        excused = self.standing.excused()
        checks = [
            step for step in run.graph.free_checks if step.vetoes and not step.node.hidden and step.id not in excused
        ]
        if not (tests and checks):
            if state.tests and state.tests.finding:  # an earlier pass brought some
                run.emit(TestsTried(tree=state.base, finding=None))
            return None
        with_tests = run.store.overlay(state.base, tree, tests)
        with self._lock:
            if not (state.tests and state.tests.tree == with_tests):
                found = "pass" if with_tests == tree else self._try(checks, with_tests, cancel)
                if found is None:
                    return None
                run.emit(TestsTried(tree=with_tests, finding=found))
            return state.tests.finding if state.tests else None

    def _try(self, checks: list[Step], tree: str, cancel: threading.Event) -> Finding | None:
        from nightrail.core.base_tests import fails_anew, read_failure

        state = self.run.state
        try:
            failures = self._failures(checks, tree, cancel)
            found = {
                name: read_failure(each.reply, each.exit_code, bool(each.verdict and each.verdict.fault))
                for name, each in failures.items()
            }
            if "fail" in found.values() and not state.assignment.green_base:
                for name, before in self._failures(checks, state.base, cancel).items():
                    if found.get(name) == "fail" and not fails_anew(failures[name].reply, before.reply):
                        found[name] = "red_anyway"
        except SetupFailed:
            found = {"setup": "unrunnable"}
        if self.run.must_stop(cancel):
            return None
        ranked: tuple[Finding, ...] = ("fail", "unrunnable", "red_anyway")
        return next((finding for finding in ranked if finding in found.values()), "pass")

    def _failures(self, checks: list[Step], tree: str, cancel: threading.Event) -> dict[str, Outcome]:
        site = self._site = self._site or self.sites.new_worktree("proof")
        site.tree, site.ready = tree, False
        failures = {}
        for step in checks:
            job = Job(step=step, tree=tree, cwd=site.folder.root, env=self.run.variables(step), cancel=cancel)
            self.sites.prepare(site, job)
            outcome = run_command(self.run, job)
            if outcome.verdict and outcome.verdict.status != "pass":
                failures[step.id] = outcome
        return failures
