"""An MCP client's messages, one a line, in bounded memory. The library would read a line of any length."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import BinaryIO

from anyio import AsyncFile, to_thread

MOST_MESSAGE_BYTES = 8_000_000
_END_BYTES = 1000
# Clients put the id before the parameters, or last.
_ID = rb'"id"\s*:\s*(-?[1-9][0-9]{0,17}|0|"[\w.:-]*")\s*'
_ID_FIRST, _ID_LAST = re.compile(rb"\s*\{[^{]*?%s," % _ID), re.compile(rb"%s\}\s*$" % _ID)

Refuse = Callable[[int | str | None, str], Awaitable[None]]


class BoundedInput(AsyncFile[str]):
    def __init__(self, source: BinaryIO, refuse: Refuse) -> None:
        self._source, self._refuse = source, refuse

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await to_thread.run_sync(self._source.readline, MOST_MESSAGE_BYTES + 1):
            if len(line) <= MOST_MESSAGE_BYTES:
                yield line.decode(errors="replace")
                continue
            tail = await to_thread.run_sync(self._end_of, line)
            found = _ID_FIRST.match(line[:_END_BYTES]) or _ID_LAST.search(tail)
            message = f"the message is over the limit of {MOST_MESSAGE_BYTES:,} bytes. Put long text in a file"
            await self._refuse(json.loads(found[1]) if found else None, message)

    def _end_of(self, line: bytes) -> bytes:
        while not line.endswith(b"\n") and (more := self._source.readline(1 << 16)):
            line = line[-_END_BYTES:] + more
        return line[-_END_BYTES:]
