"""Private copies of ignored files that the rails watch. They often hold secrets, so no snapshot takes them."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from nightrail.core.change import Change
from nightrail.core.errors import NightrailError
from nightrail.core.globs import lineage
from nightrail.workspace.files import under_a_link


class Copy(NamedTuple):
    digest: str
    mode: int
    ctime: int


Manifest = dict[str, Copy]


class Vault:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root = folder, root

    def keep(self, paths: Iterable[str], known: Manifest) -> Manifest:
        """Copy the files that exist. One that is untouched since `known` was made is not read again."""
        manifest = {}
        for path in paths:
            if under_a_link(self.root, path):
                continue
            source = self.root / path
            try:
                status = source.lstat()
            except (FileNotFoundError, NotADirectoryError):
                continue
            if path in known and known[path].ctime == status.st_ctime_ns:
                manifest[path] = known[path]
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                manifest[path] = Copy(self._store(source), status.st_mode, status.st_ctime_ns)
        return manifest

    def _store(self, source: Path) -> str:
        if source.is_symlink():
            digest = hashlib.sha256(b"link " + os.fsencode(os.readlink(source))).hexdigest()
        else:
            with source.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not os.path.lexists(self.folder / digest):
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = self.folder / f"partial-{os.urandom(4).hex()}"
            shutil.copyfile(source, partial, follow_symlinks=False)
            partial.rename(self.folder / digest)
        return digest

    def restore(self, paths: Collection[str], manifest: Manifest, now: Manifest, aside: Path) -> None:
        """Put the paths back as `manifest` has them. What they hold `now` is copied under `aside`."""
        if lost := [
            path for path in paths if path in manifest and not os.path.lexists(self.folder / manifest[path].digest)
        ]:
            raise NightrailError(f"cannot put back {', '.join(lost)}: the private copies in {self.folder} were deleted")
        for path in sorted(paths, key=manifest.__contains__):  # removals first: one may be a link above another
            if path in now:
                self._write(aside / path.replace("../", "__/"), now[path])
                (self.root / path).unlink(missing_ok=True)
            if path in manifest:
                for above in (self.root / name for name in reversed([*lineage(path)][1:])):
                    if above.is_symlink() or above.is_file():  # the work put that where a folder was
                        above.unlink()
                self._write(self.root / path, manifest[path])

    def _write(self, target: Path, copy: Copy) -> None:
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        target.parent.mkdir(0o777 if copy.mode & 0o044 else 0o700, parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        shutil.copyfile(self.folder / copy.digest, target, follow_symlinks=False)
        if not stat.S_ISLNK(copy.mode):
            target.chmod(stat.S_IMODE(copy.mode))


def differences(old: Manifest, new: Manifest) -> list[Change]:
    return [
        Change(path, "added" if path not in old else "deleted" if path not in new else "modified")
        for path in sorted(old.keys() | new.keys())
        if path not in old or path not in new or old[path][:2] != new[path][:2]
    ]
