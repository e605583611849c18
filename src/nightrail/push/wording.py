"""What a push says: names, paths, counts and fixed words. An event's own text may quote code, so none is used."""

from collections.abc import Sequence
from pathlib import Path

from nightrail.core import events as ev
from nightrail.core.interlocks import ABORT_PRODUCTION
from nightrail.core.usage import Usage
from nightrail.journal.home import project_id
from nightrail.journal.state import RunState
from nightrail.push.message import Kind, Push

# ntfy makes a file of a body over 4,096 bytes, and phones' own services limit the whole push to about that.
MOST_PATHS, PATH_BYTES, NAME_BYTES = 8, 240, 80

ALERTS = {
    "base-red": "The checks were red before any work began.",
    "git-created": "The work made a .git folder.",
    "git-tampered": "The work tampered with the repository. That was undone.",
    "night-stopped": "The night cannot go on.",
    "round-lost": "An interrupted round cannot be read, and starts anew.",
    "scan-unread": "A reply held no list of tasks.",
    "state-tampered": "Something changed nightrail's own state. That was undone.",
}
CAUSES: dict[ev.Cause, str] = {
    "abort": "It crossed an interlock.",
    "approval": "It waits for an approval.",
    "auth": "An agent is not logged in, or is out of credit.",
    "blocked": "It needs a path that the rails close.",
    "config": "The config cannot be run.",
    "cost": "Its budget is spent.",
    "error": "It met an error.",
    "iterations": "It has used all its passes.",
    "night_budget": "The night's budget is spent.",
    "planning": "No plan was made.",
    "question": "It waits for an answer.",
    "rail": "The work crossed a rail twice running.",
    "worker": "A worker is not set up for this project.",
    "registry": "A package registry could not be reached.",
    "rejected": "The plan was rejected.",
    "signal": "It was stopped.",
    "stall": "It kept failing in the same way.",
    "tokens": "Its tokens are spent.",
    "unmendable": "Something failed that no writer can mend.",
    "unsettled": "The work kept changing under its checks.",
    "usage_limit": "An agent is at its usage limit.",
    "wall": "Its time is up.",
}


class Wording:
    """The pushes of one run."""

    def __init__(self, root: Path, state: RunState) -> None:
        self.state, self.project = state, project_id(root)
        self.name = _shown(state.loop.name or root.name)

    def alert(self, alert: ev.Alert, abort: ev.GateResult | None) -> Push:
        critical = alert.severity == "critical"
        if alert.code != "gate-abort" or abort is None:
            return self._push("alert", alert.item, alert.code, [ALERTS.get(alert.code, "Look at the run.")], critical)
        if abort.abort_code == ABORT_PRODUCTION:
            cause = "The environment points at production."
        else:
            cause = "The work touched paths that the rails forbid:"
        lines = [cause, *_listed(abort.paths)]
        return self._push("abort", alert.item, f"ABORT (code {abort.abort_code})", lines, critical)

    def question(self, asked: ev.QuestionAsked) -> Push:
        what = "waits for an approval" if asked.tree else "has a question"
        return self._push("request", asked.item, what, [f'"{_shown(asked.node)}" {what}.'])

    def exemption(self, request: ev.ExemptionRequested) -> Push:
        return self._push("request", request.item, "asks for a path", ["Grant or deny:", *_listed([request.path])])

    def discarded(self, ended: ev.RoundEnded, gate: ev.GateResult | None) -> Push:
        lines = [f"Round {ended.round} landed nothing."]
        if ended.abort_code:
            lines += [f"It was aborted (code {ended.abort_code}).", *_listed(gate.paths if gate else None)]
        elif gate:
            lines += _listed([f"Red: {step.name}" for step in gate.steps if step.status in ("fail", "error")])
        return self._push("abort_discarded" if ended.abort_code else "discarded", ended.item, "round discarded", lines)

    def report(self, report: ev.Progress) -> Push:
        return self._push("report", None, "the night so far", [_counts(report), _spent(report.usage)])

    def ended(self, ended: ev.RunEnded, report: ev.Progress | None) -> Push:
        kind = self.state.started.kind
        what = f"the {kind} is over" if kind in ("night", "scan") else f"run {ended.status}"
        lines = [CAUSES.get(ended.cause, ""), *_listed(ended.paths)]
        if kind == "night":
            lines.append("Every item is done." if ended.status == "verified" else "Some items are not done.")
        elif ended.files:
            lines.append(f"Files changed: {len(ended.files)}.")
        return self._push(
            "ended", None, what, [*lines, _counts(report) if report else "", _spent(self.state.spend.total)]
        )

    def _push(self, kind: Kind, item: str | None, what: str, lines: Sequence[str], critical: bool = False) -> Push:
        rounds: list[ev.RoundEnded | ev.RoundStarted] = [*self.state.rounds, *self.state.open_rounds.values()]
        run_id = next((each.run_id for each in reversed(rounds) if each.item == item), self.state.started.run_id)
        return Push(
            kind,
            f"{self.name} / {_shown(item)}: {what}" if item else f"{self.name}: {what}",
            "\n".join(filter(None, lines)),
            ("inbox", self.project, item) if item and kind in ("request", "abort") else ("runs", self.project, run_id),
            critical,
            f"{self.project}.{run_id}" if kind in ("report", "ended") else None,
        )


def _shown(text: str, most: int = NAME_BYTES) -> str:
    """On one line, with nothing hidden: an agent chooses its paths, and one must not pass for another."""
    raw = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[: most + 1]).encode()
    return raw.decode() if len(raw) <= most else raw[:most].decode(errors="ignore") + "…"


def _listed(paths: Sequence[str] | None) -> list[str]:
    lines = [_shown(path, PATH_BYTES) for path in (paths or ())[:MOST_PATHS]]
    return [*lines, f"and {len(paths) - MOST_PATHS} more"] if paths and len(paths) > MOST_PATHS else lines


def _counts(report: ev.Progress) -> str:
    return (
        f"{report.committed} committed, {report.discarded} discarded, {report.blocked} blocked, {report.ready} ready."
    )


def _spent(usage: Usage) -> str:
    parts = [f"{'about ' if usage.estimated_cost_usd else ''}${usage.dollars:.2f}"] if usage.dollars else []
    if usage.unpriced_tokens:
        parts.append(f"{usage.unpriced_tokens:,} tokens of unknown price")
    return f"Spent {' and '.join(parts)}." if parts else ""
