"""What git does not record of a folder: permissions, nested repositories, and times finer than a second.

It is learned from the files that a snapshot reads anyway, and kept beside the index, so it costs no walk.
"""

import errno
import json
import os
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from nightrail.core.globs import lineage
from nightrail.workspace.files import replace_with, under_a_link

RECENT_NS = 2_000_000_000


@cache
def usual_modes() -> tuple[int, int]:
    """Those that a checkout gives a plain file and an executable one."""
    umask = os.umask(0o077)
    os.umask(umask)
    return stat.S_IFREG | 0o666 & ~umask, stat.S_IFREG | 0o777 & ~umask


class Traits:
    """Paths are from the top of the folder."""

    def __init__(self, top: Path, record: Path) -> None:
        self._top, self._record = top, record
        self.modes: dict[str, int] = {}  # of links, and of files whose mode is not a usual one
        self.repositories: list[str] = []
        with suppress(OSError, ValueError):
            self.modes, self.repositories = json.loads(record.read_bytes())
        self._saved = dict(self.modes), list(self.repositories)
        self._recent: dict[str, int] = {}
        self._usual = usual_modes()

    def note(self, paths: Iterable[str]) -> set[str]:
        """Look at paths that may have changed. Returns those that are files or links."""
        since = time.time_ns() - RECENT_NS
        self._recent = {path: ctime for path, ctime in self._recent.items() if ctime > since}
        present = set()
        for path in paths:
            self.forget([path])
            status = self._stat(path)
            if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                present.add(path)
                if status.st_mode not in self._usual:
                    self.modes[path] = status.st_mode
                if status.st_ctime_ns > since:
                    self._recent[path] = status.st_ctime_ns
        return present

    def forget(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._recent.pop(path, None)
            self.modes.pop(path, None)

    def edited_unseen(self) -> set[str]:
        """git compares times in whole seconds, so it misses a second edit that keeps the size and the mtime."""
        return {path for path, ctime in self._recent.items() if getattr(self._stat(path), "st_ctime_ns", 0) != ctime}

    def save(self) -> None:
        if self._saved != (self.modes, self.repositories):
            self._saved = dict(self.modes), list(self.repositories)
            replace_with(self._record, json.dumps(self._saved).encode())

    def give_modes(self, paths: Iterable[str], modes: Mapping[str, int]) -> None:
        """Give each file its mode in `modes`, or else a usual one. Whether it is executable stays as it is."""
        for path in paths:
            status = self._stat(path)
            if status and stat.S_ISREG(status.st_mode):
                executable, wanted = bool(status.st_mode & 0o100), modes.get(path, 0)
                if not stat.S_ISREG(wanted):
                    wanted = self._usual[executable]
                elif bool(wanted & 0o100) != executable:
                    wanted = wanted & ~0o111 | ((wanted & 0o444) >> 2 if executable else 0)
                if wanted != status.st_mode:
                    self._chmod(path, wanted)

    def unlock(self, paths: Iterable[str]) -> None:
        """Give the owner back the access that a node took away, so that the files can be read and put back."""
        for path in sorted({above for each in paths for above in lineage(each)}):
            with suppress(OSError):
                mode = os.lstat(f"{self._top}/{path}").st_mode
                needed = 0o700 if stat.S_ISDIR(mode) else 0o400 if stat.S_ISREG(mode) else 0
                if mode & needed != needed:
                    self._chmod(path, mode | needed)

    def _chmod(self, path: str, mode: int) -> None:
        if not under_a_link(self._top, path):
            os.chmod(f"{self._top}/{path}", stat.S_IMODE(mode))

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self._top}/{path}")
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise
