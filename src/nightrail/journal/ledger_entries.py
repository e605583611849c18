"""What a journal adds to a ledger. Entries are derived, so a crash can delay them but not lose or double them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from nightrail.core import events as ev
from nightrail.core.digest import clip
from nightrail.journal.home import JOURNAL
from nightrail.journal.ledger import FORMAT, Entry
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState

MOST_EVIDENCE_CHARS = 1000


def entries_of(run_folder: Path, entered: dict[str, int]) -> Iterator[Entry]:
    """`entered` gives each run's last event that the ledger has, and is kept up to date."""
    if not (run_folder / JOURNAL).exists():
        return  # `gc` has removed it
    events = Reader(run_folder / JOURNAL).events()
    started = next(events, None)
    if not isinstance(started, ev.RunStarted):
        return
    state, run_id, item = RunState.begin(started), started.run_id, started.assignment.item
    for event in events:
        state.apply(event)  # a resume or a plan may define agents anew
        if event.seq <= entered.get(run_id, 0):
            continue
        entered[run_id] = event.seq
        entry = partial(Entry, format=FORMAT, ts=event.ts, run_id=run_id, event=event.seq, item=item)
        match event:
            case ev.NodeEnded() if event.verdict and not event.void:
                agent = state.loop.agents.get(event.agent or "")
                yield entry(
                    kind="verdict",
                    status=event.verdict.status,
                    evidence=clip(event.verdict.evidence, MOST_EVIDENCE_CHARS),
                    tree=event.tree,
                    iteration=event.iteration,
                    node=event.node,
                    role=event.role,
                    command=event.key if event.role == "tester" else None,
                    agent=event.agent,
                    adapter=agent.adapter if agent else None,
                    model=agent.model if agent else None,
                    score=event.verdict.score,
                    gaps=event.verdict.gaps,
                    cached=event.cached,
                )
            case ev.RunEnded():
                yield entry(
                    kind="night" if started.kind == "night" else "run",
                    status=event.status,
                    evidence=clip(event.reason, MOST_EVIDENCE_CHARS),
                    tree=event.tree,
                )
            case ev.RoundEnded():
                yield from entries_of(run_folder.with_name(event.run_id), entered)
                yield entry(
                    kind="round",
                    status=event.outcome,
                    evidence=clip(event.reason, MOST_EVIDENCE_CHARS),
                    item=event.item,
                    commit=event.commit,
                )
