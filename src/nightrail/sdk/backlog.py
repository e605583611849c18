"""The backlog: adding items, and working through them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from nightrail.backlog.database import Database
from nightrail.backlog.items import Items, Listed
from nightrail.config.find import root_of
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.items import DEFAULT_PRIORITY, Draft
from nightrail.journal.home import night_lock
from nightrail.journal.lock import holding

if TYPE_CHECKING:
    from nightrail.backlog.crew import Crew
    from nightrail.engine.context import Hooks
    from nightrail.journal.result import Result
    from nightrail.sdk.blocking import Options
    from nightrail.sdk.project import Place, Project, Source


def open_backlog(cwd: "Place | None" = None) -> AbstractContextManager[Database]:
    return backlog_at(root_of(cwd))


@contextmanager
def backlog_at(root: Path) -> Iterator[Database]:
    """A project's backlog, with the items of a night that died put right."""
    with Database(root) as database:
        if Items(database).where("state = 'running' LIMIT 1"):
            from nightrail.backlog.door import Door
            from nightrail.backlog.keeper import Keeper

            with suppress(NightrailError), holding(night_lock(database.root), "the night is alive", patience=0):
                Keeper(database, Door(database, "ask")).release_orphans()
        yield database


def add(
    text: str,
    *,
    id: str | None = None,
    after: Sequence[str] = (),
    priority: int = DEFAULT_PRIORITY,
    file: "Place | None" = None,
    cwd: "Place | None" = None,
) -> str:
    """Add an item, and return its id. `file` is a loopfile of its own."""
    import os

    from nightrail.backlog.intake import add_drafts

    with open_backlog(cwd) as database:
        path = None if file is None else os.path.abspath(os.path.join(cwd or "", file))
        if path and not os.path.isfile(path):
            raise ConfigError(f"there is no loopfile at {path}")
        if path:
            from nightrail.config.load import load

            load(Path(path))
        earlier = (after,) if isinstance(after, str) else tuple(after)
        draft = Draft(
            text=text, id=id, after=earlier, priority=priority, file=path and os.path.relpath(path, database.root)
        )
        return add_drafts(Items(database), [draft])[0]


def items(*, cwd: "Place | None" = None) -> list[Listed]:
    with open_backlog(cwd) as database:
        return Items(database).listed()


def work(
    loop: "Source" = None,
    *,
    jobs: int | None = None,
    rounds: int | None = None,
    until: float | None = None,
    temporal: str | None = None,
    **options: "Unpack[Options]",
) -> "Result":
    """Make rounds until nothing is ready. `until` is a time to stop, in epoch seconds.

    With `temporal`, a server's HOST:PORT, the rounds are played by workers.
    """
    from nightrail.sdk.blocking import hooks_of
    from nightrail.sdk.project import open_project

    hooks = hooks_of(options)
    return work_with(hooks, open_project(loop, options.get("cwd"), hooks.adapters), jobs, rounds, until, temporal)


def work_with(
    hooks: "Hooks",
    project: "Project",
    jobs: int | None,
    rounds: int | None,
    until: float | None,
    temporal: str | None = None,
) -> "Result":
    from msgspec.structs import replace

    from nightrail.backlog import work as night
    from nightrail.backlog.night import MOST_JOBS, Limits
    from nightrail.push.announce import announcing
    from nightrail.sdk.blocking import result_in
    from nightrail.sdk.ledger import Scribe

    if (jobs is not None and not 1 <= jobs <= MOST_JOBS) or (rounds is not None and rounds < 1):
        raise ConfigError(f"jobs must be from 1 to {MOST_JOBS}, and rounds at least 1")
    limits = Limits(jobs, rounds)
    scribe = Scribe(announcing(project.root, replace(hooks, deadline=until)))
    project = scribe.open(project)
    with _crew(temporal, hooks) as crew:
        state = night.work(project.loop, project.root, project.origin, limits, scribe.hooks, crew)
    return result_in(project.root, state)


def _crew(temporal: str | None, hooks: "Hooks") -> "AbstractContextManager[Crew]":
    if temporal is None:
        from nightrail.backlog.crew import ThisMachine

        return nullcontext(ThisMachine())
    from nightrail.cluster.fleet import mustered

    return mustered(temporal, hooks)
