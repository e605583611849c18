"""Reading a journal. A torn last line is a crash's, and is passed over; any other damage is an error."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from nightrail import __version__
from nightrail.core.errors import NightrailError
from nightrail.core.events import FORMAT, AnyEvent, RunStarted
from nightrail.journal.state import RunState

CHECKPOINT_ABOVE_BYTES = 1 << 20
BLOCK = 1 << 18
_UNDECODABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_decoder: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(AnyEvent)


class JournalError(NightrailError):
    """A journal cannot be read or written."""


class _Header(msgspec.Struct):
    format: int


class Checkpoint(msgspec.Struct):
    """The fold of a journal's first `offset` bytes. Only a cache: it is used if those bytes still match."""

    version: str
    offset: int
    lines: int
    crc: int
    state: RunState


class _Sealed(msgspec.Struct):
    """A checkpoint with its own checksum: damage that left it valid JSON could change the spend."""

    crc: int
    checkpoint: msgspec.Raw


class Reader:
    """Folds a journal into `state`, and can go on as it grows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = self.lines = self.crc = 0
        self._state: RunState | None = None

    def events(self) -> Iterator[AnyEvent]:
        """The whole events that have not been read yet."""
        with self.path.open("rb", buffering=BLOCK) as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                try:
                    if not self.lines:
                        self._check_format(line)
                    event = _decoder.decode(line)
                except _UNDECODABLE as error:
                    if self.lines and not any(rest.strip(b"\0\r\n ") for rest in file):
                        return
                    raise JournalError(
                        f"{self.path}:{self.lines + 1}: the journal is damaged ({error}). "
                        "Mend or remove that line to go on. The project's files are not affected."
                    ) from None
                self.offset += len(line)
                self.lines += 1
                self.crc = zlib.crc32(line, self.crc)
                yield event

    def _check_format(self, line: bytes) -> None:
        found = msgspec.json.decode(line, type=_Header).format
        if found != FORMAT:
            raise JournalError(f"{self.path} is in format {found}, and this nightrail reads {FORMAT}. Upgrade it.")

    def fold(self) -> RunState:
        if self._state is None:
            self._load_checkpoint()
        start = self.offset
        for event in self.events():
            if self._state:
                self._state.apply(event)
            elif isinstance(event, RunStarted):
                self._state = RunState.begin(event)
        if self._state is None:
            raise JournalError(f"{self.path} holds no run: its runner died as it began. Start a new one.")
        if self.offset - start > CHECKPOINT_ABOVE_BYTES:
            save_checkpoint(self.path, Checkpoint(__version__, self.offset, self.lines, self.crc, self._state))
        return self._state

    def _load_checkpoint(self) -> None:
        try:
            sealed = msgspec.json.decode(_checkpoint_file(self.path).read_bytes(), type=_Sealed)
            if zlib.crc32(sealed.checkpoint) != sealed.crc:
                return
            saved = msgspec.json.decode(sealed.checkpoint, type=Checkpoint)
        except (OSError, *_UNDECODABLE):
            return
        crc, left = 0, saved.offset
        with self.path.open("rb", buffering=0) as file:
            while left and (block := file.read(min(BLOCK, left))):
                crc, left = zlib.crc32(block, crc), left - len(block)
        if (saved.version, saved.crc, left) == (__version__, crc, 0):
            self.offset, self.lines, self.crc, self._state = saved.offset, saved.lines, saved.crc, saved.state


def decode_lines(lines: bytes) -> list[AnyEvent]:
    try:
        return _decoder.decode_lines(lines)
    except _UNDECODABLE as error:
        raise JournalError(f"the events cannot be read ({error})") from None


def last_events(path: Path, most_bytes: int) -> Iterator[AnyEvent]:
    """The events at the end of a journal, for a view. Damage is for `Reader` to report."""
    with path.open("rb", buffering=BLOCK) as file:
        if file.seek(max(0, file.seek(0, 2) - most_bytes)):
            file.readline()
        for line in file:
            try:
                yield _decoder.decode(line)
            except _UNDECODABLE:
                continue


def _checkpoint_file(journal: Path) -> Path:
    return journal.with_name("checkpoint.json")


def save_checkpoint(journal: Path, checkpoint: Checkpoint) -> None:
    with suppress(OSError):  # without it, or with half of it, the next reader is only slower
        body = msgspec.json.encode(checkpoint)
        _checkpoint_file(journal).write_bytes(msgspec.json.encode(_Sealed(zlib.crc32(body), msgspec.Raw(body))))
