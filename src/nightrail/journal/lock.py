"""Locks that the kernel frees when their holder dies, so that none is ever stale."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nightrail.core.errors import NightrailError
from nightrail.journal.home import STOP, active_folder, make_private

ALIVE = "alive"  # in a run's folder: locked by its runner, which also touches it as time passes
PATIENCE_SECONDS = 0.2  # `is_held` takes the lock for an instant


@contextmanager
def holding(path: Path, refusal: str, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not _try(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise NightrailError(refusal)
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def at_work(run_folder: Path) -> Iterator[None]:
    """Be the one runner of a run."""
    with holding(run_folder / ALIVE, f"run {run_folder.name} is still running"):
        (run_folder / STOP).unlink(missing_ok=True)
        marker = make_private(active_folder()) / f"{run_folder.parent.name}.{run_folder.name}"
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _try(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
