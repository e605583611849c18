"""Guarding the user's own git repository where no sandbox makes it read-only."""

import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from nightrail.workspace.git import GitError
from nightrail.workspace.repository import files
from nightrail.workspace.repository.files import Places, Saved
from nightrail.workspace.repository.repair import Repair

__all__ = ["Restored", "record_repository", "restore_repository"]

# Reflog entries of commands that overwrite the folder. `git stash` logs a reset; `checkout -b` stays on its commit.
_OVERWRITES = re.compile(rb"^(\w++) (?:[^\t\n]*+\t(?:reset:|rebase)|(?!\1)[^\t\n]*+\tcheckout:)", re.MULTILINE)


class Restored(Struct, frozen=True):
    notes: list[str] = []  # one sentence each
    tampered: bool = False  # config, hooks, info or replace refs were changed
    wiped: bool = False  # a stash, reset or checkout may have taken uncommitted work out of the folder

    @property
    def lost(self) -> bool:
        return any(note.startswith("Could not") for note in self.notes)


class _Seen(Struct, frozen=True):
    """What the last look found. The record never changes, so nothing that slips past one look becomes the norm."""

    fingerprint: bytes  # empty unless all was well
    reflog_size: int
    original_head: bytes


def record_repository(git_dir: Path, common_dir: Path, keep: Path) -> None:
    """Save the repository's state under `keep`, in place of any earlier record."""
    places = Places(str(git_dir), str(common_dir))
    keep.mkdir(mode=0o700, parents=True, exist_ok=True)
    (keep / "record").unlink(missing_ok=True)  # a crash must not leave the old record with the new index
    seen = _look(places)
    files.save_index(places, keep / "index")
    _write(keep / "seen", seen)
    _write(keep / "record", files.save(places))


def restore_repository(git_dir: Path, common_dir: Path, keep: Path) -> Restored:
    """Put back what was recorded, keeping whatever that displaces. The working tree is never touched."""
    places = Places(str(git_dir), str(common_dir))
    if not (keep / "record").exists():
        return Restored()
    earlier, now = msgspec.msgpack.decode((keep / "seen").read_bytes(), type=_Seen), _look(places)
    if now.fingerprint == earlier.fingerprint:
        return Restored()
    if gone := next((folder for folder in (common_dir, git_dir) if not folder.is_dir()), None):
        note = f"{gone} was deleted, and nightrail cannot rebuild it: recover it from a remote or a backup."
        return Restored([note], tampered=True)
    overwritten = _overwritten(places, earlier, now)
    saved = msgspec.msgpack.decode((keep / "record").read_bytes(), type=Saved)
    scratch = Path(tempfile.mkdtemp(dir=keep))
    repair = Repair(places, saved, keep / "index", scratch, keep / "replaced" / str(time.time_ns()))
    try:
        for step in (repair.locks, repair.settings, repair.refs, repair.operation, repair.index):
            try:
                step()
            except (GitError, OSError) as error:
                repair.notes.append(f"Could not put back git's {step.__name__}: {' '.join(str(error).split())}")
    finally:
        shutil.rmtree(scratch)
    _write(keep / "seen", msgspec.structs.replace(_look(places), fingerprint=b"") if repair.notes else now)
    if overwritten:
        repair.notes.append("A git reset, stash or checkout ran in the folder, and may have removed uncommitted work.")
    return Restored(repair.notes, repair.tampered, overwritten or repair.stashed)


def _look(places: Places) -> _Seen:
    reflog_size = os.path.getsize(places.reflog) if os.path.isfile(places.reflog) else 0
    return _Seen(files.fingerprint(places), reflog_size, files.content(places.original_head))


def _overwritten(places: Places, earlier: _Seen, now: _Seen) -> bool:
    if now.reflog_size <= earlier.reflog_size:  # no reflog, or an expired one: only ORIG_HEAD tells
        return now.original_head != earlier.original_head
    with open(places.reflog, "rb") as reflog:
        reflog.seek(earlier.reflog_size)
        return bool(_OVERWRITES.search(reflog.read()))


def _write(path: Path, value: object) -> None:
    draft = path.with_suffix(".new")
    draft.write_bytes(msgspec.msgpack.encode(value))
    draft.replace(path)
