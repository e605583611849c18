"""Which workers there are."""

import asyncio
import os
import re
from datetime import timedelta
from typing import NamedTuple

from temporalio.api.enums.v1 import DescribeTaskQueueMode, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError

import nightrail
from nightrail.cluster.flows import ROLL_CALL_SECONDS, ROSTER, RollCall
from nightrail.cluster.link import Link

STALE_SECONDS = 90  # a worker polls anew each minute


class Member(NamedTuple):
    name: str
    version: str
    seats: int

    @property
    def identity(self) -> str:
        return f"{self.name} (nightrail {self.version}, {self.seats} at a time)"


class Roster:
    def __init__(self, link: Link) -> None:
        self.link, self.queue = link, f"nightrail-roll-call-{os.urandom(8).hex()}"
        self.members: list[Member] = []

    @property
    def seats(self) -> int:
        return sum(each.seats for each in self.members if each.version == nightrail.__version__) or 1

    @property
    def strangers(self) -> list[str]:
        """What to say of each worker of another version."""
        return [
            f"the worker {each.name} runs nightrail {each.version}, and this is {nightrail.__version__}"
            for each in self.members
            if each.version != nightrail.__version__
        ]

    async def call_roll(self) -> str | None:
        """Why no round could be played now, if none could."""
        link, patience, answered = self.link, ROLL_CALL_SECONDS + 2, True
        try:
            async with asyncio.timeout(patience):
                try:
                    await link.client.execute_workflow(
                        RollCall.run,
                        nightrail.__version__,
                        id=f"{self.queue}-{os.urandom(4).hex()}",
                        task_queue=self.queue,
                        execution_timeout=timedelta(seconds=patience),
                    )
                except WorkflowFailureError:
                    answered = False
                self.members = await self._listed()
        except (RPCError, TimeoutError):
            return f"the Temporal server at {link.address} does not answer"
        if answered:
            return None
        if self.strangers:
            return f"no worker of this version answers: {'; '.join(self.strangers[:5])}. Install the same on both"
        return f"no worker answers. Start one on each machine: nightrail worker --temporal {link.address}"

    async def _listed(self) -> list[Member]:
        client = self.link.client
        kind = TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=ROSTER),
            task_queue_type=kind,
            # The plain mode lists only one of a queue's partitions. A server that knows no other answers in that.
            api_mode=DescribeTaskQueueMode.DESCRIBE_TASK_QUEUE_MODE_ENHANCED,
            task_queue_types=[kind],
            report_pollers=True,
        )
        described = await client.workflow_service.describe_task_queue(request, retry=True)
        everywhere = (each for info in described.versions_info.values() for each in info.types_info[kind].pollers)
        pollers = sorted(
            (each.last_access_time.ToNanoseconds() / 1e9, each.identity) for each in (*described.pollers, *everywhere)
        )
        members = {}  # the latest under each name
        for seen, identity in pollers:
            found = re.fullmatch(r"(\S+) \(nightrail (\S+), (\d{1,4}) at a time\)", identity)
            if found and seen > pollers[-1][0] - STALE_SECONDS:
                members[found[1]] = Member(found[1], found[2], int(found[3]))
        return list(members.values())
