"""The workers as a night's crew. Temporal's client lives on a thread of its own, with an event loop."""

import asyncio
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

from msgspec import msgpack
from temporalio import activity
from temporalio.client import WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, ApplicationError, RetryState, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from nightrail.backlog.record import NightRecord
from nightrail.backlog.rounds import RoundRequest, RoundResult
from nightrail.cluster.case import Case
from nightrail.cluster.desk import Desk
from nightrail.cluster.flows import HEARTBEAT_SECONDS, MOST_ATTEMPTS, Call, RollCall, Round, rounds_queue
from nightrail.cluster.link import CALL_TASK_TIMEOUT, Link, Settings, settings_for
from nightrail.cluster.messages import Begin, Job, Report
from nightrail.cluster.roster import Roster
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks, approve_all
from nightrail.engine.wallet import Wallet
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import STOP
from nightrail.workspace.pool import Worktree

T = TypeVar("T")

POLL_SECONDS = 0.2
ROLL_CALL_GAP_SECONDS = 5
OUTAGE_SECONDS = 600  # for which a night waits with no server or no worker
PARTING_SECONDS = 3  # for which it waits on the server as it ends


@contextmanager
def mustered(address: str, hooks: Hooks) -> Iterator["Fleet"]:
    if hooks.adapters or hooks.approve not in (None, approve_all):
        raise ConfigError("functions cannot be sent to workers, so `temporal` takes neither `adapters` nor `approve`")
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(16))
    thread = threading.Thread(target=loop.run_forever, name="temporal", daemon=True)
    thread.start()
    try:
        with settings_for(address) as settings:
            fleet = Fleet(loop, settings)
            with fleet.within(fleet.hosting(fleet.roster.queue, RollCall)):
                if fault := fleet.wait(fleet.roster.call_roll()):
                    raise NightrailError(fault)
                yield fleet
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


class Fleet:
    is_remote = True
    desk: Desk

    def __init__(self, loop: asyncio.AbstractEventLoop, settings: Settings) -> None:
        self._loop, self._settings = loop, settings
        self.link = self.wait(Link.connect(settings, f"nightrail on {socket.gethostname()}"))
        self.roster = Roster(self.link)
        self.seats = 1

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    @contextmanager
    def within(self, context: AbstractAsyncContextManager[None]) -> Iterator[None]:
        self.wait(context.__aenter__())
        try:
            yield
        finally:
            self.wait(context.__aexit__(None, None, None))

    @asynccontextmanager
    async def hosting(self, queue: str, *workflows: type) -> AsyncIterator[None]:
        worker = Worker(
            self.link.client,
            task_queue=queue,
            workflows=workflows,
            activities=[self._answer],
            no_remote_activities=True,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),  # so that a restart does not wait for the dead
        )
        running = asyncio.create_task(worker.run())
        try:
            yield
        finally:
            await _briefly(asyncio.gather(worker.shutdown(), running))

    @activity.defn(name="answer")
    async def _answer(self, parcel: bytes) -> bytes:
        message = await self.link.unwrap(parcel, Begin | Report | None)
        try:
            answer = message and await asyncio.to_thread(self.desk.answer, message)
        except Exception as error:  # such as a full disk. Its words stay out of Temporal's history
            self.desk.record.hooks.stop(f"a worker's call cannot be answered: {error}")
            raise ApplicationError(type(error).__name__, non_retryable=True) from None
        return await self.link.wrap(answer)

    @contextmanager
    def serving(self, workshop: Workshop, record: NightRecord, purse: Wallet) -> Iterator[None]:
        workshop.hidden += self._settings.files
        self.desk, self.seats = Desk(workshop, record, purse), self.roster.seats
        with self.within(self.hosting(self.desk.queue, Round, Call)):
            self.wait(_briefly(self._catch_up()))
            watching = asyncio.run_coroutine_threadsafe(self._watch(record), self._loop)
            try:
                yield
            finally:
                watching.cancel()
                for case in self.desk.inherited:
                    if ticket := case.replica.ticket:
                        case.close(Ending("signal", "the night ended before its item's turn"))
                        self.wait(_briefly(self._cancel(ticket.workflow)))
                self.wait(_briefly(self._catch_up()))

    async def _catch_up(self) -> None:
        """Calls are taken much in the order they came, so this one's answer follows those that were waiting."""
        await self.link.ping(self.desk.queue, timedelta(seconds=PARTING_SECONDS))

    async def _watch(self, record: NightRecord) -> None:
        said: set[str] = set()
        fault, last_well = None, time.monotonic()
        while True:
            for each in set(self.roster.strangers) - said:
                record.alert("worker-version", "warning", f"{each}, so it gets no round")
                said.add(each)
            await asyncio.sleep(ROLL_CALL_GAP_SECONDS)
            before, fault = fault, await self.roster.call_roll()
            self.seats = self.roster.seats
            if not fault:
                last_well = time.monotonic()
            elif time.monotonic() - last_well > OUTAGE_SECONDS:
                record.alert("night-stopped", "critical", f"the night stops: {fault}")
                return record.hooks.stop(fault)
            elif not before:
                record.alert("workers-away", "warning", f"{fault}. The night waits {OUTAGE_SECONDS // 60} minutes.")

    def play(self, request: RoundRequest, workshop: Workshop, slot: Worktree, hooks: Hooks) -> RoundResult:
        return self.desk.play(request, workshop, hooks, self._dispatch)

    def _dispatch(self, case: Case, job: Job, woken: threading.Event) -> None:
        assert case.sitting
        stop, replica, give_up_at = case.sitting.hooks.stop, case.replica, None
        if not (ticket := replica.ticket):
            return
        following = asyncio.run_coroutine_threadsafe(self._follow(ticket.workflow, job), self._loop)
        following.add_done_callback(lambda _: woken.set())
        try:
            while not woken.wait(POLL_SECONDS):
                if (replica.folder / STOP).exists():
                    stop("stopped by `nightrail stop`")
                if stop.reason and give_up_at is None:
                    give_up_at = time.monotonic() + HEARTBEAT_SECONDS
                    self.wait(_briefly(self._cancel(ticket.workflow)))
                if give_up_at and (time.monotonic() > give_up_at or not (replica.ticket and replica.ticket.lease)):
                    break
            ending = following.result() if following.done() else None
        finally:
            following.cancel()
        with case.lock:
            if replica.ticket and (ending := Ending("signal", stop.reason) if stop.reason else ending):
                case.close(ending)
            replica.issue(None)  # if no worker played it, it is sent out anew

    async def _follow(self, workflow: str, job: Job) -> Ending | None:
        """Start the round's workflow unless it has been, and wait until its last report is in."""
        client = self.link.client
        while True:
            try:
                with suppress(WorkflowAlreadyStartedError):
                    await client.start_workflow(
                        Round.run,
                        args=[msgpack.encode(job), rounds_queue()],
                        id=workflow,
                        task_queue=job.desk,
                        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                        task_timeout=CALL_TASK_TIMEOUT,
                    )
                if last_report := await client.get_workflow_handle(workflow).result():
                    await client.get_workflow_handle(last_report).result()
                return None
            except WorkflowFailureError as error:
                cause = error.cause
                if isinstance(cause, ActivityError) and cause.retry_state == RetryState.MAXIMUM_ATTEMPTS_REACHED:
                    return Ending(
                        "error", f"{MOST_ATTEMPTS} attempts were lost with their workers. The last: {cause.cause}"
                    )
                return Ending("error", f"its workflow was ended: {cause}")
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:  # the server has forgotten it
                    return None
                await asyncio.sleep(1)

    async def _cancel(self, workflow: str) -> None:
        await self.link.client.get_workflow_handle(workflow).cancel()


async def _briefly(request: Awaitable[object]) -> None:
    """For what is worth trying, and not worth waiting for a server that is away."""
    with suppress(RPCError, TimeoutError, WorkflowFailureError):
        await asyncio.wait_for(request, PARTING_SECONDS)
