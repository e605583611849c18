"""What follows a pass that did not verify: another pass, a stronger agent, a new plan, or a halt."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from nightrail.core.events import Alert, Cause, Failure, GateResult, RunEnded, RunStatus
from nightrail.core.loop import Rails

STATUSES: dict[Cause, RunStatus] = {
    "verified": "verified",
    "approval": "parked",
    "usage_limit": "parked",
    "abort": "aborted",
    "blocked": "blocked",
    "question": "blocked",
    "expired": "blocked",
}


class Ending(NamedTuple):
    cause: Cause
    reason: str
    abort_code: int | None = None
    paths: tuple[str, ...] | None = None

    @property
    def status(self) -> RunStatus:
        return STATUSES.get(self.cause, "halted")

    def event(self, tree: str, **more: Any) -> RunEnded:
        return RunEnded(status=self.status, tree=tree, **self._asdict(), **more)

    def abort_events(self, iteration: int) -> tuple[GateResult, Alert]:
        return (
            GateResult(iteration=iteration, steps=(), abort_code=self.abort_code, reason=self.reason, paths=self.paths),
            Alert(code="gate-abort", severity="critical", message=f"{self.reason} (code {self.abort_code})"),
        )


def route(
    rails: Rails,
    passes: Sequence[Sequence[Failure]],
    *,
    iteration: int,
    replans: int,
    planners: frozenset[str],
    can_escalate: bool = False,
) -> Ending | Literal["pass", "escalate", "replan"]:
    """`passes` holds the failures of each pass under the present plan, the one just ended last."""
    failures, before = passes[-1], passes[-2] if len(passes) > 1 else ()
    sources = ", ".join(failure.source for failure in failures)
    unstartable = {failure.source for failure in before if failure.cannot_start}
    for failure in failures:
        if failure.cannot_start and failure.source in unstartable:
            return Ending("config", f'config error: the check "{failure.source}" cannot start. {failure.text}')
    if any(failure.rail for failure in failures) and any(failure.rail for failure in before):
        return Ending("rail", f"the work crossed a rail in two passes running: {sources}")
    if failures and not any(failure.concerns or failure.cannot_start for failure in failures):
        return Ending("unmendable", f"{sources} did not pass, and no writer can change that")

    recent = passes[-rails.stall_after :]
    stalled = len(recent) == rails.stall_after and len({_likeness(each) for each in recent}) == 1
    plan_refused = any(planners.intersection(failure.concerns) for failure in failures)
    if stalled and can_escalate and not plan_refused and iteration < rails.iteration_cap:
        return "escalate"
    wants_plan = (stalled and not can_escalate) or plan_refused
    if wants_plan and not (planners and replans < rails.replan_limit):
        if plan_refused:
            return rejection(failures)
        return Ending("stall", f"stalled: {sources} failed in the same way in {rails.stall_after} passes")
    if iteration >= rails.iteration_cap:
        return Ending("iterations", f"reached max_iterations ({rails.iteration_cap}), with {sources} still failing")
    return "replan" if wants_plan else "pass"


def rejection(failures: Sequence[Failure]) -> Ending:
    sources = ", ".join(failure.source for failure in failures)
    return Ending("rejected", f"{sources} rejected the plan, and no re-plan is left (replan_limit)")


def _likeness(failures: Sequence[Failure]) -> frozenset[tuple[str, str]]:
    return frozenset((failure.source, failure.signature) for failure in failures)
