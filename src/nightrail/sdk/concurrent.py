"""The same operations for asyncio, and a run as a stream of events."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Unpack

from nightrail.agents.function import FunctionAdapter
from nightrail.core.events import AnyEvent
from nightrail.engine.context import Approval, Stop
from nightrail.journal.result import Result
from nightrail.sdk.backlog import work
from nightrail.sdk.blocking import Options, ResumeOptions, replay, resume, run
from nightrail.sdk.project import Source


async def arun(loop: Source = None, *, commit: bool = False, **options: Unpack[Options]) -> Result:
    return await _in_thread(run, (loop,), dict(options, commit=commit))


async def awork(
    loop: Source = None,
    *,
    jobs: int | None = None,
    rounds: int | None = None,
    until: float | None = None,
    temporal: str | None = None,
    **options: Unpack[Options],
) -> Result:
    return await _in_thread(work, (loop,), dict(options, jobs=jobs, rounds=rounds, until=until, temporal=temporal))


async def aresume(run_id: str | None = None, **options: Unpack[ResumeOptions]) -> Result:
    return await _in_thread(resume, (run_id,), dict(options))


async def areplay(run_id: str | None = None, loop: Source = None, **options: Unpack[Options]) -> Result:
    return await _in_thread(replay, (run_id, loop), dict(options))


async def _in_thread(operation: Callable[..., Result], args: tuple[object, ...], options: dict[str, Any]) -> Result:
    """Coroutine agents and approvers run on the caller's event loop. Cancelling ends the run cleanly first."""
    running = asyncio.get_running_loop()
    stop = options.setdefault("stop", Stop())
    adapters = options.get("adapters", {})
    options["adapters"] = {
        name: FunctionAdapter(each, running) if callable(each) else each for name, each in adapters.items()
    }
    if inspect.iscoroutinefunction(approve := options.get("approve")):

        def wait_for(approval: Approval) -> object:
            asking = asyncio.run_coroutine_threadsafe(approve(approval), running)
            answered = threading.Event()
            asking.add_done_callback(lambda _: answered.set())
            while not answered.wait(0.1):
                if approval.expired() and asking.cancel():
                    return None
            return asking.result()

        options["approve"] = wait_for
    threads = ThreadPoolExecutor(1)  # its own: a night-long run must not hold one of the loop's few
    pending = running.run_in_executor(threads, lambda: operation(*args, **options))
    threads.shutdown(wait=False)
    try:
        return await asyncio.shield(pending)
    except asyncio.CancelledError:
        stop("cancelled by the caller")
        await pending
        raise


def _teed(options: Options, put: Callable[[AnyEvent], object]) -> Stop:
    given = options.get("on_event")

    def on_event(event: AnyEvent) -> None:
        put(event)
        if given:
            given(event)

    options["on_event"] = on_event
    return options.setdefault("stop", Stop())


def stream(loop: Source = None, **options: Unpack[Options]) -> Iterator[AnyEvent]:
    """Run a loop and yield its events, the last being `RunEnded`. Closing the iterator stops the run."""
    events: SimpleQueue[AnyEvent | None] = SimpleQueue()
    stop = _teed(options, events.put)
    with ThreadPoolExecutor(1) as threads:
        pending = threads.submit(lambda: run(loop, **options))
        pending.add_done_callback(lambda _: events.put(None))
        try:
            while event := events.get():
                yield event
        finally:
            if not pending.done():
                stop()
        pending.result()


async def astream(loop: Source = None, **options: Unpack[Options]) -> AsyncIterator[AnyEvent]:
    events: asyncio.Queue[AnyEvent | None] = asyncio.Queue()
    running = asyncio.get_running_loop()
    stop = _teed(options, lambda event: running.call_soon_threadsafe(events.put_nowait, event))
    pending = asyncio.ensure_future(arun(loop, **options))
    pending.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
    finally:
        if not pending.done():
            stop()
        await pending
