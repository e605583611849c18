"""Server-sent events."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, BinaryIO

from msgspec import Meta
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from nightrail.journal.home import JOURNAL
from nightrail.remote.api.runs import RUN
from nightrail.remote.guard import token_of
from nightrail.remote.openapi import EVENT_STREAM
from nightrail.remote.routing import Refusal, route
from nightrail.remote.services import services_of

BATCH_BYTES = 1 << 18
RECONNECT = b"retry: 500\n\n"


async def _changes(request: Request) -> AsyncIterator[None]:
    """Until the device is revoked."""
    services, token = services_of(request), token_of(request)
    async with aclosing(services.watcher.changes()) as changes:
        async for backlog_changed in changes:
            if backlog_changed and services.devices.holder_of(token) is None:
                return
            yield


@route("GET", "/events", answer=EVENT_STREAM)
def watch_everything(request: Request) -> Response:
    """Sends `changed` at once, and then whenever any run, item or device changes. Read again what you show."""

    async def notices() -> AsyncIterator[bytes]:
        yield RECONNECT
        async for _ in _changes(request):
            yield b"event: changed\ndata: {}\n\n"

    return EventSourceResponse(notices())


@route("GET", RUN + "/events", answer=EVENT_STREAM)
def watch_run(
    request: Request, project: str, run: str, after: Annotated[int, Meta(ge=0)] = 0, follow: bool = True
) -> Response:
    """The run's journal, one event a message, with its `seq` as the id. It begins after `Last-Event-ID`, or `after`."""
    last = request.headers.get("last-event-id", str(after))
    if not (last.isascii() and last.isdigit() and len(last) < 20):
        raise Refusal(400, "Last-Event-ID must be the seq of an event")
    tail = Tail(services_of(request).catalog.folder(project, run) / JOURNAL, int(last))

    async def events() -> AsyncIterator[bytes]:
        yield RECONNECT
        async for _ in _changes(request):
            while (batch := tail.read() if tail.is_near_the_end else await run_in_threadpool(tail.read)) is not None:
                if batch:
                    yield batch
            if not follow:
                return

    return EventSourceResponse(events())


class Tail:
    """A journal's lines are passed on as they are: line N is the event whose seq is N."""

    def __init__(self, journal: Path, after: int) -> None:
        self.journal, self.after = journal, after
        self._offset = self._seq = 0
        self.is_near_the_end = False

    def read(self) -> bytes | None:
        """The next messages, or None if there is no whole new line."""
        try:
            with self.journal.open("rb") as file:
                self._skip(file)
                file.seek(self._offset)
                lines = [line for line in file.readlines(BATCH_BYTES) if line.endswith(b"\n")]
        except FileNotFoundError:
            return None
        size, first = sum(map(len, lines)), self._seq + 1
        self._offset, self._seq, self.is_near_the_end = self._offset + size, self._seq + len(lines), size < BATCH_BYTES
        messages = (b"id: %d\ndata: %b\n" % (seq, line) for seq, line in enumerate(lines, first) if seq > self.after)
        return b"".join(messages) if lines else None

    def _skip(self, file: BinaryIO) -> None:
        """Pass over the blocks that the client has had, without splitting them into lines."""
        file.seek(self._offset)
        while self._seq < self.after:
            block = file.read(BATCH_BYTES)
            if not 0 < (lines := block.count(b"\n")) <= self.after - self._seq:
                return
            self._offset, self._seq = file.tell() - len(block) + block.rindex(b"\n") + 1, self._seq + lines
