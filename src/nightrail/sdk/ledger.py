"""Keeping the ledger of a run, resume, replay or night."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from nightrail.core.errors import NightrailError
from nightrail.core.events import Alert, AnyEvent, RoundEnded, RunEnded
from nightrail.engine.context import Hooks
from nightrail.journal.home import runs_folder
from nightrail.journal.state import RunState
from nightrail.sdk.project import Project
from nightrail.workspace.folder import STATE_FOLDERS

if TYPE_CHECKING:
    from nightrail.journal.ledger_file import LedgerFile


class Scribe:
    """Its `hooks` are the caller's, and also write the ledger of a project that it has opened."""

    def __init__(self, hooks: Hooks) -> None:
        self._inner = hooks
        self._ledger: LedgerFile | None = None
        self._run_folder = Path()
        self.hooks = structs.replace(hooks, on_state=self._see, on_event=self._hear)

    def open(self, project: Project) -> Project:
        """Returns the project to run."""
        if not project.loop.ledger:
            return project
        from nightrail.journal.ledger_file import LedgerFile, ledger_path

        path = ledger_path(project.root, project.loop.ledger)
        self._ledger = LedgerFile(project.root, path)
        self._ledger.open()
        if any(path.is_relative_to(project.root / name) for name in STATE_FOLDERS) or not _in_checkout(project, path):
            return project
        # Among the project's files it counts as config: no agent may change it, and a replay does not compare it.
        return project._replace(origin=structs.replace(project.origin, guarded=(*project.origin.guarded, str(path))))

    def _see(self, state: RunState) -> None:
        if self._ledger:
            self._run_folder = runs_folder(self._ledger.root) / state.started.run_id
            self._ledger.expect(self._run_folder, in_place=state.started.kind != "night")
        if self._inner.on_state:
            self._inner.on_state(state)

    def _hear(self, event: AnyEvent) -> None:
        # A run's entries wait for its end: until then its folder is being judged, and its agents are alive.
        if self._ledger and isinstance(event, RunEnded | RoundEnded):
            try:
                if warning := self._ledger.enter(self._run_folder, ended=isinstance(event, RunEnded)):
                    self._tell(Alert(code="ledger-tampered", severity="warning", message=warning))
            except (NightrailError, OSError) as error:
                message = f"the ledger was not written, and the next run will catch it up: {error}"
                self._tell(Alert(code="ledger-unwritten", severity="warning", message=message))
        self._tell(event)

    def _tell(self, event: AnyEvent) -> None:
        if self._inner.on_event:
            self._inner.on_event(event)


def _in_checkout(project: Project, path: Path) -> bool:
    from nightrail.workspace.git import find_repository

    repository = find_repository(project.root)
    return path.is_relative_to(repository.top if repository else project.root)
