"""A Python function as an agent."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.driver import STOPPED, timed_out
from nightrail.agents.pricing import metered
from nightrail.agents.reply_text import bounded
from nightrail.core.usage import Usage

Answer = str | Reply | None
_POLL_SECONDS = 0.05


class FunctionAdapter:
    """Calls `fn(request)`, which edits files under `request.cwd`. Coroutines run on `loop`, or on a new one."""

    def __init__(
        self, fn: Callable[[Request], Answer | Awaitable[Answer]], loop: asyncio.AbstractEventLoop | None = None
    ) -> None:
        self.fn = fn
        self.loop = loop

    def call(self, request: Request, watch: Watch) -> Reply:
        started = time.monotonic()

        def late() -> bool:
            return request.timeout is not None and time.monotonic() - started > request.timeout

        answer = self.fn(request)
        if inspect.isawaitable(answer):
            work = _cancellable(answer, lambda: late() or watch.stopped())
            answer = asyncio.run_coroutine_threadsafe(work, self.loop).result() if self.loop else asyncio.run(work)
        if not isinstance(answer, str | Reply | None):
            raise TypeError(f"an agent function must return str, Reply or None, not {type(answer).__name__}")
        reply = answer if isinstance(answer, Reply) else Reply(text=answer or "")
        text, usage = bounded(reply.text), _priced(reply.usage, request.agent.model)
        watch.output(text)
        watch.spent(usage)
        fault = timed_out(request) if late() else reply.fault
        return replace(reply, text="" if fault else text, usage=usage, fault=fault)


async def _cancellable(work: Awaitable[Answer], must_end: Callable[[], bool]) -> Answer:
    task = asyncio.ensure_future(work)
    while not task.done() and not must_end():
        await asyncio.wait([task], timeout=_POLL_SECONDS)
    task.cancel()
    await asyncio.wait([task])  # its clean-up may still touch the workspace
    return Reply(fault=STOPPED) if task.cancelled() else task.result()


def _priced(usage: Usage, model: str | None) -> Usage:
    if usage.dollars or usage.unpriced_tokens:
        return usage
    return metered(model, input=usage.input_tokens, cached=usage.cached_tokens, output=usage.output_tokens)
