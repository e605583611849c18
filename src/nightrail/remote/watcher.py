"""One watcher for all open streams. It looks only at the runs that are at work, and only while someone listens."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import suppress

from nightrail.backlog.database import Connection
from nightrail.journal.home import JOURNAL, active_folder, state_home
from nightrail.journal.lock import ALIVE, is_held

BUSY_SECONDS, IDLE_SECONDS = 0.04, 0.1  # between looks, with a run at work and with none


class Watcher:
    def __init__(self) -> None:
        self._connection = Connection()  # its own: SQLite counts only the commits of other connections
        self._active, self._runs = str(active_folder()), state_home() / "runs"
        self._changed = asyncio.Event()
        self._listeners = self._version = 0
        self._task: asyncio.Task[None] | None = None

    async def changes(self) -> AsyncGenerator[bool, None]:
        """Yields at once, and then whenever anything may have changed: True if the database is among it."""
        self._listeners += 1
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch(self._look()))
        version = None
        try:
            while True:
                changed, earlier, version = self._changed, version, self._version
                yield version != earlier
                await changed.wait()
        finally:
            self._listeners -= 1

    async def _watch(self, seen: tuple[object, dict[str, int]]) -> None:
        while self._listeners:
            await asyncio.sleep(BUSY_SECONDS if seen[1] else IDLE_SECONDS)
            if (now := self._look()) != seen:
                seen, changed, self._changed = now, self._changed, asyncio.Event()
                changed.set()

    def _look(self) -> tuple[object, dict[str, int]]:
        sizes, stamp = {}, 0
        with suppress(FileNotFoundError):
            stamp = os.stat(self._active).st_mtime_ns  # a short run may begin and end between two looks
            for name in os.listdir(self._active):
                folder = self._runs.joinpath(*name.split(".", 1))
                with suppress(FileNotFoundError):
                    if is_held(folder / ALIVE):
                        sizes[name] = (folder / JOURNAL).stat().st_size
                    else:
                        os.unlink(f"{self._active}/{name}")  # its runner was killed
        self._version = self._connection.query("PRAGMA data_version")[0][0]
        return (stamp, self._version), sizes
