import asyncio
from contextlib import AsyncExitStack

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

import nightrail
from nightrail.cluster.flows import ROSTER
from nightrail.cluster.link import Link
from nightrail.cluster.roster import Member, Roster


@activity.defn
async def present() -> None: ...


def test_workers_are_listed_whichever_partition_they_poll(fleet):
    members = {Member(f"w{number}", nightrail.__version__, 2) for number in range(12)}

    async def listed():
        async with AsyncExitStack() as stack:
            for member in members:
                client = await Client.connect(fleet.address, identity=member.identity)
                worker = Worker(client, task_queue=ROSTER, activities=[present], max_concurrent_activity_task_polls=1)
                await stack.enter_async_context(worker)
            for _ in range(100):
                if (found := set(await Roster(Link(client, fleet.address))._listed())) == members:
                    break
                await asyncio.sleep(0.2)
            return found

    assert asyncio.run(listed()) == members
