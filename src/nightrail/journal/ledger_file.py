"""Writing a ledger, which lies where agents can reach it. A private copy tells the runner's writing from theirs."""

import os
import shutil
import time
from contextlib import AbstractContextManager
from pathlib import Path

from nightrail.core.errors import NightrailError
from nightrail.journal import home
from nightrail.journal.ledger import Chain, extended, read_chain
from nightrail.journal.ledger_entries import entries_of
from nightrail.journal.lock import ALIVE, holding, is_held
from nightrail.workspace.files import replace_with, under_a_link

DEFAULT_PATH = ".nightrail/ledger.jsonl"
LOCK_PATIENCE_SECONDS = 60
IN_PLACE = b"in place"  # in the marker of a run whose agents work in the user's folder


def ledger_path(root: Path, setting: bool | str) -> Path:
    return Path(os.path.abspath(root / os.path.expanduser(setting if isinstance(setting, str) else DEFAULT_PATH)))


class LedgerFile:
    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path = root, path
        self._private = home.state_home() / "ledgers" / home.project_id(path)
        self._copy = self._private / "copy.jsonl"  # the ledger as the runner last knew it
        self._owed = home.make_private(self._private / "owed")  # a marker, PROJECT.RUN, for each unentered run

    def open(self) -> None:
        """Take the file as the user has it. Raises, before anything is spent, if no entry could be added."""
        with self._locked():
            self._refuse_links()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not os.access(self.path.parent, os.W_OK):
                raise NightrailError(f"cannot write the ledger {self.path}: its folder is read-only")
            if not self._is_exposed():
                content = self._content()
                self._whole(content)
                replace_with(self._copy, content or b"")

    def expect(self, run_folder: Path, *, in_place: bool) -> None:
        """If this run is killed, the next one to end will enter it."""
        with self._locked():
            self._marker(run_folder).write_bytes(IN_PLACE if in_place else b"")

    def enter(self, run_folder: Path, *, ended: bool) -> str | None:
        """Add what is new in this run's journal, and in those of dead runs. Returns a warning, if there is one."""
        with self._locked():
            self._refuse_links()
            found = self._content()
            content = self._copy.read_bytes() if self._is_exposed() else found
            chain = self._whole(content)
            dead = [run for run in map(self._run_of, sorted(self._owed.iterdir())) if not is_held(run / ALIVE)]
            entered = {entry.run_id: entry.event for entry in chain.entries}
            new = (entry for run in (*dead, run_folder) for entry in entries_of(run, entered))
            longer = extended(content or b"", chain, new)
            warning = None if found == content else self._set_aside()
            # Each file is replaced whole, and the markers go last, so a kill at any point leaves a sound ledger.
            replace_with(self._copy, longer)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            replace_with(self.path, longer)
            for run in (*dead, run_folder) if ended else dead:
                self._marker(run).unlink(missing_ok=True)
            return warning

    def _locked(self) -> AbstractContextManager[None]:
        return holding(self._private / "lock", f"another run holds the ledger {self.path}", LOCK_PATIENCE_SECONDS)

    def _marker(self, run_folder: Path) -> Path:
        return self._owed / f"{run_folder.parent.name}.{run_folder.name}"

    def _run_of(self, marker: Path) -> Path:
        return home.state_home().joinpath("runs", *marker.name.split(".", 1))

    def _is_exposed(self) -> bool:
        """Whether an agent could have written the file since the copy was made."""
        return any(marker.read_bytes() == IN_PLACE for marker in self._owed.iterdir())

    def _refuse_links(self) -> None:
        if self.path.is_relative_to(self.root) and under_a_link(self.root, os.path.relpath(self.path, self.root)):
            raise NightrailError(f"the ledger {self.path} lies behind a link. Remove that, or give its real path.")

    def _content(self) -> bytes | None:
        """None for what is not a plain file."""
        if not os.path.lexists(self.path):
            return b""
        return self.path.read_bytes() if self.path.is_file() and not self.path.is_symlink() else None

    def _whole(self, content: bytes | None) -> Chain:
        if content is None:
            raise NightrailError(f"the ledger {self.path} is a folder or a link. Give the path of a file.")
        chain = read_chain(content)
        if chain.broken:
            raise NightrailError(
                f"the ledger {self.path} is broken: {chain.broken}. Restore it, or move it away to begin a new one."
            )
        return chain

    def _set_aside(self) -> str:
        warning = f"{self.path} changed while a run was unfinished, and was put back as the runner had it."
        if not os.path.lexists(self.path):
            return warning
        return f"{warning} What was there is in {shutil.move(self.path, self._private / f'found-{time.time_ns()}')}"
