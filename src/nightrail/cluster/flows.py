"""The workflows. A coordinator runs them all; workers run only their activities."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

import nightrail

ROSTER = "nightrail"  # every worker listens here, whatever its version
HEARTBEAT_SECONDS = 10
MOST_ATTEMPTS = 6  # a round that kills its workers must not go on to the last of them
ROLL_CALL_SECONDS = 5
PROMPTLY = RetryPolicy(initial_interval=timedelta(seconds=0.1), backoff_coefficient=1)


def rounds_queue() -> str:
    return f"nightrail-rounds-{nightrail.__version__}"


@workflow.defn(name="nightrail.round", sandboxed=False)
class Round:
    @workflow.run
    async def run(self, job: bytes, queue: str) -> str:
        """Returns the id of the call that holds the worker's last report, or "" if it played nothing."""
        last_report: str = await workflow.execute_activity(
            "play",
            job,
            task_queue=queue,
            result_type=str,
            start_to_close_timeout=timedelta(days=7),
            heartbeat_timeout=timedelta(seconds=HEARTBEAT_SECONDS),
            retry_policy=RetryPolicy(backoff_coefficient=1, maximum_attempts=MOST_ATTEMPTS),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return last_report


@workflow.defn(name="nightrail.call", sandboxed=False)
class Call:
    """A worker's message to a coordinator. It waits for one that is down, and outlives the worker."""

    @workflow.run
    async def run(self, parcel: bytes) -> bytes:
        answer: bytes = await workflow.execute_local_activity(
            "answer",
            parcel,
            result_type=bytes,
            start_to_close_timeout=timedelta(minutes=30),
            retry_policy=RetryPolicy(maximum_attempts=3),
        )
        return answer


@workflow.defn(name="nightrail.roll-call", sandboxed=False)
class RollCall:
    """Asks until a worker of this version answers. Temporal's own list of workers keeps the dead for minutes."""

    @workflow.run
    async def run(self, version: str) -> None:
        await workflow.execute_activity(
            "present",
            version,
            task_queue=ROSTER,
            start_to_close_timeout=timedelta(seconds=1.5),
            schedule_to_close_timeout=timedelta(seconds=ROLL_CALL_SECONDS),
            retry_policy=PROMPTLY,
        )
