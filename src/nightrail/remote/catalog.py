"""The projects and runs on this machine, read once and then only as their journals grow."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from nightrail.backlog.database import Connection
from nightrail.core.errors import NotFound
from nightrail.core.events import Cause, RunStarted
from nightrail.core.usage import AgentSpend
from nightrail.journal import home
from nightrail.journal.lock import ALIVE, is_held
from nightrail.journal.reader import JournalError, Reader
from nightrail.journal.result import Cost, Result, look_at
from nightrail.journal.state import RunState

OPEN_JOURNALS = 32


class Summary(Cost, frozen=True, kw_only=True):
    project: str
    run_id: str
    kind: str
    title: str  # the first line of its goal
    item: str | None
    worker: str | None  # of a remote round
    status: str
    cause: Cause | None
    reason: str
    abort_code: int | None
    started_at: int
    wall_seconds: float


class Known(Struct, frozen=True):
    stamp: tuple[int, int]
    summary: Summary
    agents: dict[str, AgentSpend]


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._roots: dict[str, Path] = {}
        self._known: dict[str, Known] = {}
        self._readers: OrderedDict[Path, tuple[Reader, int, threading.Lock]] = OrderedDict()
        self._lock = threading.Lock()

    def projects(self) -> dict[str, Path]:
        """Every project in which an item was added or a run was made, by its id."""
        rows = self._connection.query(
            "SELECT path FROM projects WHERE EXISTS (SELECT 1 FROM items WHERE project = projects.id)"
        )
        found = {home.project_id(root): root for root in (Path(os.fsdecode(path)) for (path,) in rows)}
        for folder in home.state_home().glob("runs/*"):
            if root := found.get(folder.name) or self._roots.get(folder.name) or _root_of(folder):
                found[folder.name] = root
        self._roots = found
        return dict(sorted(found.items(), key=lambda each: each[1]))

    def root(self, project: str) -> Path:
        if root := self._roots.get(project) or self.projects().get(project):
            return root
        raise NotFound("there is no such project. List them at /v1/projects")

    def folder(self, project: str, run: str) -> Path:
        folder = home.runs_folder(self.root(project)) / run
        if not (
            run.isascii() and run.replace("-", "").isalnum() and len(run) < 100 and (folder / home.JOURNAL).exists()
        ):
            raise NotFound("the project has no such run")
        return folder

    @contextmanager
    def reading(self, folder: Path) -> Iterator[tuple[RunState, Result]]:
        """The run as it stands. The state is shared, so use it only inside the block."""
        status = (folder / home.JOURNAL).stat()
        with self._lock:
            entry = self._readers.pop(folder, None)
            if entry is None or entry[1] != status.st_ino or entry[0].offset > status.st_size:
                entry = Reader(folder / home.JOURNAL), status.st_ino, threading.Lock()
            self._readers[folder] = entry
            if len(self._readers) > OPEN_JOURNALS:
                self._readers.popitem(last=False)
        with entry[2]:
            yield look_at(entry[0])

    def runs(self, project: str | None = None, *, minor: bool = True) -> list[Path]:
        """The latest first."""
        roots = [self.root(project)] if project else self.projects().values()
        return home.list_runs(*map(home.runs_folder, roots), minor=minor)

    def about(self, folder: Path) -> Known | None:
        """None for a run that cannot be read."""
        with suppress(JournalError, FileNotFoundError):
            status = os.stat(f"{folder}/{home.JOURNAL}")
            stamp, known = (status.st_size, status.st_mtime_ns), self._known.get(str(folder))
            if known and known.stamp == stamp and (known.summary.status != "running" or is_held(folder / ALIVE)):
                return known
            with self.reading(folder) as (state, result):
                known = self._known[str(folder)] = Known(stamp, summary_of(folder, state, result), state.spend.by_agent)
            return known
        return None


def summary_of(folder: Path, state: RunState, result: Result) -> Summary:
    is_night = state.started.kind == "night"
    return Summary(
        project=folder.parent.name,
        run_id=folder.name,
        kind=state.started.kind,
        title="" if is_night else (state.loop.goal or "").strip().partition("\n")[0][:200],
        item=state.assignment.item,
        worker=state.assignment.worker,
        status=result.status,
        cause=result.cause,
        reason=result.reason[:500],
        abort_code=state.ended.abort_code if state.ended else None,
        started_at=state.started.ts,
        wall_seconds=result.wall_seconds,
        **{name: getattr(result, name) for name in Cost.__struct_fields__},
    )


def _root_of(runs_folder: Path) -> Path | None:
    for journal in runs_folder.glob(f"*/{home.JOURNAL}"):
        with suppress(JournalError, FileNotFoundError):
            if isinstance(first := next(Reader(journal).events(), None), RunStarted):
                return Path(first.root)
    return None
