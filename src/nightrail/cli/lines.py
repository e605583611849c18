"""An event as a line of text: a run's progress when piped, and the history above the live view."""

import click

from nightrail.cli.text import badge, count, duration, one_line, plain
from nightrail.core import events as ev
from nightrail.core.items import title_of
from nightrail.journal.state import ENTERED


def line_for(event: ev.AnyEvent) -> str | None:
    match event:
        case ev.RunStarted():
            sandbox = "sandboxed" if event.sandboxed else "no sandbox"
            replay = f", replaying {event.replay_of}" if event.replay_of else ""
            if event.kind == "night":
                return f"night {event.run_id} ({sandbox}), landing on {one_line(event.loop.backlog.branch)}"
            goal = event.loop.goal or ""
            title = title_of(goal) if event.kind == "round" else goal
            return f"{event.kind} {event.run_id} ({sandbox}{replay}): {one_line(title, 100)}"
        case ev.RunResumed():
            return "resumed"
        case ev.PassStarted():
            title = f"planning, round {event.planning_round}" if event.planning_round else f"pass {event.iteration}"
            return click.style(title, bold=True)
        case ev.NodeStarted():
            return _row("start", event.node, event.agent or "")
        case ev.NodeEnded() if event.void == ENTERED:
            return _row("note", event.node, f"{event.void} ({duration(event.duration_ms / 1000)})")
        case ev.EntryJudged():
            return _row("pass" if event.placing == "passed" else "fail", event.node, event.reason)
        case ev.GraphAdopted():
            adopted = _row("note", "", f"the plan is adopted: {', '.join(event.plan.graph)}")
            return "\n".join([adopted, *(f"    {power}" for power in event.powers)])
        case ev.QuestionAsked() if event.tree and "\n" in event.question:  # a plan, to be read before `resume --yes`
            return "\n".join(f"    {line}" for line in plain(event.question).splitlines())
        case ev.NodeEnded() if event.void:
            return _row("stopped", event.node, event.void)
        case ev.NodeEnded():
            took = "reused" if event.cached else duration(event.duration_ms / 1000)
            if event.verdict:
                return _row(event.verdict.status, event.node, f"{event.verdict.evidence} ({took})")
            changed = f"changed {count(len(event.paths), 'file')}" if event.paths else event.note
            return _row("done", event.node, f"{changed} ({took})")
        case ev.NodeSkipped():
            return _row("excused" if event.excused else "skipped", event.node, event.reason)
        case ev.CallFailed():
            return _row("again", event.node, f"{one_line(event.fault.message, 80)}: {event.next}")
        case ev.TreeChanged():
            who = {"user": "you", "check": f'the check "{event.node}"', "crash": "the interrupted run"}
            return _row(
                "note", "", f"{who.get(event.by, 'something outside the nodes')} changed {', '.join(event.paths[:9])}"
            )
        case ev.PassEnded():
            crossed = [_row("fail", each.source, ", ".join(each.paths[:9])) for each in event.failures if each.rail]
            handed = [_row("note", node, f"stalled, so {agent} takes over") for node, agent in event.escalated.items()]
            return "\n".join([*crossed, *handed, *(["re-planning"] if event.next == "replan" else [])]) or None
        case ev.Alert():
            return f"  {badge(event.severity)} {f'{event.item}  ' if event.item else ''}{one_line(event.message, 600)}"
        case ev.RoundStarted():
            return _row("start", event.item, f"round {event.round}: {event.title}")
        case ev.RoundPlaced():
            return _row("note", event.item, f"on {event.worker}")
        case ev.RoundEnded():
            lost = "kept" if event.kept else "abort" if event.abort_code else "discard"
            status = {"committed": "landed", "blocked": "blocked"}.get(event.outcome, lost)
            return _row(status, event.item, event.commit[:10] if event.commit else event.reason)
        case ev.Progress():
            rounds = f"{event.committed} landed, {event.discarded} discarded, {event.blocked} blocked"
            return f"so far: {rounds}; {event.ready} ready"
        case ev.TestsTried() if event.finding:
            from nightrail.core.base_tests import WORDS

            return _row("note", "", f"its tests: {WORDS[event.finding]}")
    return None


def _row(status: str, node: str, detail: str) -> str:
    return f"  {badge(status)} " + "  ".join(filter(None, [one_line(node), one_line(detail, 240)]))
