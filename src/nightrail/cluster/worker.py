"""`nightrail worker`: taking rounds from Temporal's queue, and reporting to the coordinator of each."""

import asyncio
import itertools
import logging
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from msgspec import msgpack
from temporalio import activity
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import Worker

import nightrail
from nightrail.cluster.attempt import OWED, Attempt, unreported
from nightrail.cluster.clone import Clone, top_for
from nightrail.cluster.flows import HEARTBEAT_SECONDS, ROSTER, rounds_queue
from nightrail.cluster.link import Link, Settings, settings_for
from nightrail.cluster.messages import Begin, Errand, Job, Receipt, Report
from nightrail.cluster.roster import Member
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.engine.context import Stop
from nightrail.journal.home import make_private, refuse_unusable_home, state_home
from nightrail.journal.lock import holding
from nightrail.workspace.files import remove

BEAT_SECONDS = 0.5
POLL_SECONDS = 0.05
PING_SECONDS = 5
DESK_PATIENCE = timedelta(minutes=5)  # a first pack of a large project takes a while
PARTING_SECONDS = 3
KEPT_DAYS = 14  # of the rounds' logs


def serve(address: str, name: str | None, jobs: int, say: Callable[[str], None]) -> int:
    """Work until a signal comes, and return its number."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # it warns of each attempt that is handed on
    refuse_unusable_home()
    with settings_for(address) as settings, _own_folder(name) as home:
        _tidy(home)
        return asyncio.run(_Hand(Member(home.name, nightrail.__version__, jobs), home, settings, say).serve())


@contextmanager
def _own_folder(name: str | None) -> Iterator[Path]:
    if name and not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise ConfigError("a worker's name takes up to 60 letters, digits, dots, dashes and underscores")
    host = re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:50].strip("-") or "worker"
    with ExitStack() as stack:
        for each in [name] if name else itertools.chain([host], (f"{host}-{n}" for n in itertools.count(2))):
            home = make_private(state_home() / "workers" / each)
            with suppress(NightrailError):
                stack.enter_context(holding(home / "lock", "", patience=0))
                break
        else:
            raise NightrailError(f"a worker named {name} is running here already. Give this one another --name.")
        yield home


def _tidy(home: Path) -> None:
    for path in (*home.glob("projects/*/runs/*"), *home.glob("projects/*/logs/*")):
        if path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            remove(path)


class _Pulse(Stop):
    """Also stops a round whose heartbeats paused for so long that Temporal has given it to another worker."""

    def __init__(self) -> None:
        super().__init__()
        self._beaten = time.monotonic()

    @property
    def reason(self) -> str | None:
        if time.monotonic() - self._beaten > HEARTBEAT_SECONDS:
            self("its worker was frozen")
        return super().reason

    async def beat(self) -> None:
        while True:
            self._beaten = self._beaten if self.reason else time.monotonic()
            activity.heartbeat()
            await asyncio.sleep(BEAT_SECONDS)


class _Hand:
    link: Link

    def __init__(self, member: Member, home: Path, settings: Settings, say: Callable[[str], None]) -> None:
        self.member, self.home, self.settings, self.say = member, home, settings, say
        self._cwd, self._seats = Path.cwd(), list(range(member.seats))
        self._clones: dict[tuple[Path, str], Clone] = {}
        self._lock = threading.Lock()
        self._signalled: asyncio.Future[int]

    async def serve(self) -> int:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(2 * self.member.seats + 2))
        self.link = await Link.connect(self.settings, self.member.identity)
        self._signalled = loop.create_future()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup is obeyed
                loop.add_signal_handler(number, self._on_signal, number)
        for path, owed in unreported(self.home):
            await self._post(owed.desk, f"{owed.report.lease}-owed", owed.report)
            path.unlink()
        client, often = self.link.client, timedelta(seconds=2 * BEAT_SECONDS)  # a cancellation comes with a heartbeat
        async with (
            Worker(
                client,
                task_queue=rounds_queue(),
                activities=[self._play],
                max_concurrent_activities=self.member.seats,
                max_concurrent_activity_task_polls=1,
                max_heartbeat_throttle_interval=often,
            ),
            Worker(client, task_queue=ROSTER, activities=[self._present], max_concurrent_activity_task_polls=1),
        ):
            self.say(f"{self.member.identity} takes rounds from {self.link.address}")
            await self._watch()
        return self._signalled.result()

    def _on_signal(self, number: int) -> None:
        asyncio.get_running_loop().remove_signal_handler(number)
        signal.signal(number, signal.SIG_DFL)  # a second ends the worker at once, and its agents with it
        if not self._signalled.done():
            self._signalled.set_result(number)

    async def _watch(self) -> None:
        was_away = False
        while not (await asyncio.wait([self._signalled], timeout=5))[0]:
            try:
                await self.link.check()
            except RPCError:
                if not was_away:
                    self.say(f"the Temporal server at {self.link.address} does not answer. The worker waits for it.")
                was_away = True
            else:
                if was_away:
                    self.say("the Temporal server is back")
                was_away = False

    @activity.defn(name="present")
    async def _present(self, version: str) -> None:
        if version != self.member.version:
            raise ApplicationError(f"{self.member.name} runs nightrail {self.member.version}")

    @activity.defn(name="play")
    async def _play(self, job: bytes) -> str:
        pulse, seat = _Pulse(), self._seats.pop()
        beating = asyncio.create_task(pulse.beat())
        working = asyncio.create_task(self._work_on(msgpack.decode(job, type=Job), seat, pulse))
        try:
            return await asyncio.shield(working)
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            pulse("its worker was shut down" if why and why.worker_shutdown else "it was called off")
            await asyncio.gather(working, return_exceptions=True)
            raise
        except ApplicationError:
            raise
        except Exception as error:
            logging.getLogger(__name__).exception("the round failed")  # here, as its words may hold anything
            raise ApplicationError(f"{self.member.name} raised {type(error).__name__}. See its output.") from None
        finally:
            beating.cancel()
            self._seats.append(seat)

    async def _work_on(self, job: Job, seat: int, stop: Stop) -> str:
        info = activity.info()
        clone = await asyncio.to_thread(self._clone_for, job)
        begin = Begin(job.run_id, info.workflow_id or "", info.attempt, self.member.name, clone.holdings)
        asked = await self.link.call(job.desk, f"{begin.workflow}-{begin.attempt}-begin", begin, DESK_PATIENCE)
        absence = asyncio.create_task(self._absence(job))
        errand = await self._answer(asked, Errand | None, lambda: stop.reason is not None or absence.done())
        absence.cancel()
        if errand is None:
            return ""
        attempt, item = Attempt(errand, job.desk, clone, stop), errand.request.assignment.item
        self.say(f"{item}: begins, as round {job.run_id}")
        playing = asyncio.create_task(asyncio.to_thread(attempt.play, seat))
        reporting = asyncio.create_task(self._keep_reporting(job.desk, attempt, playing))
        try:
            while not (await asyncio.wait([playing, reporting], timeout=1, return_when=asyncio.FIRST_COMPLETED))[0]:
                if attempt.is_forsaken():
                    stop("its coordinator does not answer")
            await reporting
        except BaseException:
            stop("its worker failed")
            raise
        finally:
            await asyncio.wait([playing])
            last = await self._post(
                job.desk, f"{attempt.lease}-last", await asyncio.to_thread(attempt.report, last=True)
            )
            (attempt.folder / OWED).unlink()
        playing.result()
        self.say(f"{item}: {attempt.ending.status}, {attempt.ending.reason}")
        if attempt.is_concluded:
            return last.id
        patience = time.monotonic() + PARTING_SECONDS  # so that the next worker goes on from this report
        await self._answer(last, Receipt, lambda: time.monotonic() > patience)
        raise ApplicationError(f"on {self.member.name}: {stop.reason}")

    async def _keep_reporting(self, desk: str, attempt: Attempt, playing: asyncio.Task[None]) -> None:
        numbers = itertools.count(1)
        while not (await asyncio.wait([playing], timeout=POLL_SECONDS))[0]:
            if attempt.should_report:
                report, receipt = await asyncio.to_thread(attempt.report), None
                with suppress(RPCError):  # the next report holds this one too
                    sent = await self.link.call(desk, f"{attempt.lease}-{next(numbers)}", report)
                    receipt = await self._answer(sent, Receipt, playing.done)
                if receipt:
                    attempt.heed(report, receipt)
                if not receipt or receipt.lost:
                    await asyncio.wait([playing], timeout=1)

    async def _absence(self, job: Job) -> None:
        """Returns once the job's coordinator is found to be down, rather than busy."""
        with suppress(RPCError, WorkflowFailureError):
            while True:
                await asyncio.sleep(1)
                await self.link.ping(job.desk, timedelta(seconds=PING_SECONDS))
        self.say(f"round {job.run_id} is left for later, as its coordinator does not answer")

    def _clone_for(self, job: Job) -> Clone:
        with self._lock:
            top = top_for(job, self._cwd, self.home)
            if (top, job.prefix) not in self._clones:
                clone = self._clones[top, job.prefix] = Clone(
                    top, job.prefix, self.home, self._cwd, self.settings.files
                )
                how = "a clone of its own, with no ignored file" if clone.is_own else "with its ignored files"
                self.say(f"works from {clone.store.root}, {how}")
            return self._clones[top, job.prefix]

    async def _post(self, desk: str, name: str, report: Report) -> WorkflowHandle[Any, bytes]:
        """Try until the server has it. What is left at a shutdown is sent by the next worker of this name."""
        while True:
            try:
                return await self.link.call(desk, name, report)
            except RPCError:
                if (await asyncio.wait([self._signalled], timeout=1))[0]:
                    raise

    async def _answer(self, call: WorkflowHandle[Any, bytes], kind: Any, too_late: Callable[[], bool]) -> Any:
        answering = asyncio.create_task(call.result())
        try:
            while not (await asyncio.wait([answering], timeout=POLL_SECONDS))[0]:
                if too_late():
                    return None
            return await self.link.unwrap(answering.result(), kind)
        except WorkflowFailureError:
            return None
        finally:
            answering.cancel()
