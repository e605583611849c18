"""The coordinator's copy of a remote round. It is the round's journal: views read it, and any worker resumes it."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from nightrail.cluster.calls import Calls
from nightrail.cluster.messages import Report
from nightrail.core import events as ev
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.journal.encoding import encode
from nightrail.journal.home import JOURNAL, TICKET
from nightrail.journal.reader import Reader
from nightrail.journal.state import RunState
from nightrail.workspace.files import replace_with

SUPERSEDED = "the round had passed to another attempt, so this is only what it spent after that"


class Ticket(Struct):
    """Says that a round is with the workers, and whose word on it counts."""

    workflow: str
    started: ev.RunStarted  # as this machine would have begun it
    attempt: int = 0
    lease: str = ""  # empty between attempts
    worker: str = ""
    late: list[str] = []  # the leases of superseded attempts that spent more
    format: int = 1


class Replica:
    def __init__(self, folder: Path) -> None:
        self.folder, self._reader = folder, Reader(folder / JOURNAL)
        self.state: RunState | None = None
        self.ticket = json.decode((folder / TICKET).read_bytes(), type=Ticket) if (folder / TICKET).exists() else None
        if self._reader.path.exists():
            for event in self._reader.events():
                self._apply(event)

    def _apply(self, event: ev.AnyEvent) -> None:
        if self.state:
            self.state.apply(event)
        elif isinstance(event, ev.RunStarted):
            self.state = RunState.begin(event)

    def events(self) -> list[ev.AnyEvent]:
        return list(Reader(self._reader.path).events()) if self.state else []

    @property
    def started(self) -> ev.RunStarted:
        source = self.state or self.ticket
        assert source
        return source.started

    @property
    def seq(self) -> int:
        return self.state.seq if self.state else 0

    @property
    def spent(self) -> Usage:
        """With what its superseded attempts went on to spend."""
        late = (Replica(self.folder.with_name(lease)) for lease in (self.ticket.late if self.ticket else ()))
        return sum((each.spent for each in late), self.state.spend.total if self.state else NO_USAGE)

    def issue(self, ticket: Ticket | None) -> None:
        self.ticket = ticket
        if ticket:
            replace_with(self.folder / TICKET, encode(ticket))
        else:
            (self.folder / TICKET).unlink(missing_ok=True)

    def extend(self, events: Sequence[ev.AnyEvent]) -> list[ev.AnyEvent]:
        """Append the events that it lacks, which are returned."""
        new = [event for event in events if event.seq > self.seq]
        if new:
            with open(self._reader.path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.truncate(self._reader.offset)  # a torn line
                file.write(b"".join(encode(event) + b"\n" for event in new))
                file.flush()
                os.fsync(file.fileno())
        for event in (new := list(self._reader.events()) if new else []):
            self._apply(event)
        return new

    def append(self, *events: ev.AnyEvent) -> list[ev.AnyEvent]:
        """Events of the coordinator's own. Only while no worker holds the lease, as they take its numbers."""
        now = time.time_ns() // 1_000_000
        return self.extend([replace(event, seq=seq, ts=now) for seq, event in enumerate(events, self.seq + 1)])

    def end(self, ending: Ending, *failures: ev.Failure) -> list[ev.AnyEvent]:
        assert self.state
        tree = self.state.base if ending.abort_code else self.state.tree
        return self.append(ending.event(tree, failures=failures, wall_seconds=self.state.wall_seconds))

    def count_late(self, report: Report) -> list[ev.CallUsage]:
        """Record, as a run of its own, what a refused attempt spent beyond this journal. Returns what is news."""
        late, known = Replica(self.folder.with_name(report.lease)), Calls(report.lease, self.events())
        counted = Calls(report.lease, late.events())
        news, totals = [], []
        for call in report.calls:
            total = call.usage.beyond(known[call.call].usage) if call.call in known else call.usage
            more = total.beyond(counted[call.call].usage) if call.call in counted else total
            if more != NO_USAGE or not (call.call in known or call.call in counted):
                news.append(replace(call, usage=more))
                totals.append(replace(call, usage=total))
        if news:
            if self.ticket and report.lease not in self.ticket.late:
                self.issue(replace(self.ticket, late=[*self.ticket.late, report.lease]))
            if not late.state:
                late.folder.mkdir(exist_ok=True)
                started = self.started
                assignment = ev.Assignment(item=started.assignment.item, worker=report.worker, lease=report.lease)
                late.append(replace(started, run_id=report.lease, assignment=assignment))
            late.append(*totals)
            late.end(Ending("signal", SUPERSEDED))
        return news
