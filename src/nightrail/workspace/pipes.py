"""Named pipes and sockets among the work's files. git neither lists nor removes them, and waits on some for ever."""

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_SECONDS = 3
OPENED_BY_GIT = (".gitignore", ".gitattributes", "HEAD")


def special_files(top: Path, passed_over: Collection[str] = ()) -> Iterator[str]:
    """All that is no file, link or folder. `passed_over` are full paths."""
    pending = [str(top)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False) or entry.is_symlink() or entry.path in passed_over:
                    continue
                if entry.is_dir():
                    pending.append(entry.path)
                else:
                    yield entry.path


@contextmanager
def never_waiting_on_pipes(top: Path) -> Iterator[None]:
    """If the block is slow, look for a pipe that git is trying to read. End its wait, and remove it."""
    done = threading.Event()

    def watch() -> None:
        patience = PATIENCE_SECONDS
        while not done.wait(patience):
            patience *= 2
            for path in special_files(top):
                if os.path.basename(path) in OPENED_BY_GIT:
                    with suppress(OSError):
                        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
                        os.unlink(path)
                        os.close(pipe)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
