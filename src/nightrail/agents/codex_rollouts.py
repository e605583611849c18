"""codex's logs of a session: one file for its own thread, and one for each subagent."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from nightrail.agents.cli import mapping
from nightrail.agents.lines import Event
from nightrail.agents.records import Records


class Rollouts:
    """Gives what is logged from now on. Other sessions' files lie in the same folders."""

    def __init__(self, home: Path) -> None:
        self._sessions = home / "sessions"
        self._ours: dict[str, Records] = {}
        self._others: set[str] = set()
        self._old_sizes: dict[str, int] = {}
        for path in self._recent():
            with suppress(OSError):
                self._old_sizes[path] = os.path.getsize(path)

    def news(self, session: str) -> Iterator[Event]:
        for path in self._recent() if session else ():
            if path not in self._ours and path not in self._others:
                self._sort(path, session)
        for path, records in self._ours.items():
            for record in records.news():
                # A subagent that was forked may begin with a copy of its parent's records.
                thread = mapping(record.get("payload")).get("thread_id")
                if not thread or path.endswith(f"-{thread}.jsonl"):
                    yield record

    def _sort(self, path: str, session: str) -> None:
        if not path.endswith(f"-{session}.jsonl"):
            if (first := next(Records(Path(path)).news(), None)) is None:
                return  # it is still being written
            if mapping(first.get("payload")).get("session_id") != session:
                self._others.add(path)
                return
        self._ours[path] = Records(Path(path), self._old_sizes.get(path, 0))

    def _recent(self) -> Iterator[str]:
        for shift in (-1, 0, 1):
            folder = f"{self._sessions}/{datetime.now() + timedelta(days=shift):%Y/%m/%d}"
            with suppress(OSError):
                yield from (f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".jsonl"))
