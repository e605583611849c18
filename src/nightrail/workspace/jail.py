"""What a sandboxed process may see and write."""

from pathlib import Path

from msgspec import Struct


class Jail(Struct, frozen=True, kw_only=True):
    """All else is read-only, but for the temporary folder and tool caches. A deeper path wins over its parent."""

    project: Path  # the top of the user's checkout
    folder: Path  # mounted at `project`: the checkout itself, or a worktree
    read_only: bool = False  # whether the work is
    git_dirs: tuple[Path, ...] = ()  # the user's repository, always read-only
    nested: tuple[str, ...] = ()  # the `.git` of each repository inside the work, likewise
    borrowed: tuple[str, ...] = ()  # ignored folders of the checkout, seen read-only in a worktree
    lent: tuple[Path, ...] = ()  # links below a hidden folder, seen as the read-only folders that they point to
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()  # read-only, even below a hidden or writable folder
    hidden: tuple[Path, ...] = ()

    def inside(self, path: Path) -> Path:
        """What a jailed process calls `path`. Only paths in `folder` have another name."""
        return self.project / path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
