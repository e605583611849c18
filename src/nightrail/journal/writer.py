"""Appending to a journal."""

import os
import shutil
import time
import zlib
from io import FileIO
from pathlib import Path
from typing import TypeVar

import msgspec

from nightrail import __version__
from nightrail.core.events import CallFailed, Dropped, Event, NodeEnded, RunEnded
from nightrail.journal.encoding import encode
from nightrail.journal.reader import CHECKPOINT_ABOVE_BYTES, Checkpoint, JournalError, Reader, save_checkpoint
from nightrail.journal.state import RunState

E = TypeVar("E", bound=Event)


class Journal:
    """One writer's handle on a journal. Not safe for two threads at once."""

    def __init__(self, read: Reader, last_seq: int) -> None:
        """Go on from where `read` stopped, cutting off a torn tail."""
        self.path, self._seq = read.path, last_seq
        self._size, self._lines, self._crc = read.offset, read.lines, read.crc
        self._file = self._open(self.path)
        self._file.truncate(self._size)
        # A copy with no name, which nothing else can open by path: the way back if an agent edits the journal.
        copy = self.path.with_name("copy")
        self._copy = self._open(copy)
        copy.unlink()
        self._file.seek(0)
        shutil.copyfileobj(self._file, self._copy)
        self._stamp = self._look()

    @staticmethod
    def _open(path: Path) -> FileIO:
        return open(path, "a+b", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))

    def append(self, event: E) -> E:
        event = msgspec.structs.replace(event, seq=self._seq + 1, ts=time.time_ns() // 1_000_000)
        line = encode(event) + b"\n"
        try:
            for file in (self._copy, self._file):
                rest = memoryview(line)
                while rest:
                    rest = rest[file.write(rest) :]
            if isinstance(event, CallFailed | Dropped | RunEnded) or (isinstance(event, NodeEnded) and event.call):
                os.fsync(self._file.fileno())  # money and lost work must outlast a power cut
        except OSError as error:
            for file in (self._copy, self._file):
                file.truncate(self._size)
            self._stamp = self._look()
            raise JournalError(
                f"cannot write {self.path}: {error.strerror}. Nothing is lost: make room, then run: nightrail resume"
            ) from error
        self._seq, self._lines, self._size = self._seq + 1, self._lines + 1, self._size + len(line)
        self._crc = zlib.crc32(line, self._crc)
        self._stamp = self._look()
        return event

    def mend(self) -> bool:
        """Undo what anyone else did to the journal since the last append, and say whether there was anything."""
        if self._look() == self._stamp:
            return False
        self._file.close()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.unlink(missing_ok=True)
        self._file = self._open(self.path)
        self._copy.seek(0)
        shutil.copyfileobj(self._copy, self._file)
        self._stamp = self._look()
        return True

    def _look(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.lstat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_ctime_ns

    def close(self, state: RunState) -> None:
        if self._size > CHECKPOINT_ABOVE_BYTES:
            save_checkpoint(self.path, Checkpoint(__version__, self._size, self._lines, self._crc, state))
        self._file.close()
        self._copy.close()
