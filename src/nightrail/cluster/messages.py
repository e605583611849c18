"""What a coordinator and its workers say to each other. All of it stays in Temporal's history."""

from typing import Annotated

from msgspec import Meta, Struct

from nightrail.backlog.rounds import RoundRequest
from nightrail.core.events import CallUsage, Cause
from nightrail.core.loop import Loop

ObjectId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}\Z")]
Name = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,119}\Z")]  # safe as a file's name


class Job(Struct, frozen=True):
    """What waits in the workers' queue."""

    desk: Name  # the queue on which its coordinator takes calls
    run_id: Name
    landmarks: tuple[ObjectId, ...]  # commits by which to know a clone of the project
    prefix: str  # from the top of the repository to the project


class Holdings(Struct):
    """What a worker has already."""

    commits: list[ObjectId] = []
    trees: list[ObjectId] = []
    shallow: bool = True


class Begin(Struct, frozen=True, tag=True):
    """A worker has been given a job. It is answered with an `Errand`, or with None if the round is not to be played."""

    run_id: Name
    workflow: Name
    attempt: int
    worker: Name
    has: Holdings


class Errand(Struct, frozen=True):
    night: str
    request: RoundRequest  # its paths are from the project's root
    project: Loop | None  # where the request has an item's own loop
    # For each agent, the names in its `env` that the worker supplies, and whether it must: a login is its own affair.
    withheld: dict[str, dict[str, bool]]
    open_paths: tuple[str, ...]
    approve_all: bool
    allowance: float  # dollars
    deadline: float | None
    excludes: bytes
    exams: dict[str, str]  # the committed tree of each folder of hidden tests
    journal: bytes  # of the round so far
    history: bytes  # a pack of the commit to start from
    snapshots: bytes  # a pack of the trees that the request and the journal name


class Stretch(Struct, frozen=True):
    journal: bytes
    snapshots: bytes


class Report(Struct, frozen=True, tag=True):
    """What has happened since the last report that was answered. It is answered with a `Receipt`."""

    run_id: Name
    lease: Name
    worker: Name
    calls: list[CallUsage]  # all of this attempt's
    stretches: list[Stretch] = []
    last: bool = False
    fault: tuple[Cause, str] | None = None  # why the round ends here, with the rest of its journal unsent


class Receipt(Struct, frozen=True):
    lost: bool = False  # the round is no longer this attempt's
    spent: bool = False  # the night's budget is, or the round's
    left: float = 0  # dollars that are held for the round
    open_paths: tuple[str, ...] = ()
