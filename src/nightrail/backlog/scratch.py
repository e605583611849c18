"""Room for worktrees that serve one command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nightrail.journal.home import make_private
from nightrail.workspace.store import Store


@contextmanager
def scratch_area(store: Store) -> Iterator[Path]:
    """Opens the store too. What a killed command leaves here, `gc` removes."""
    make_private(store.folder)
    store.open()
    with TemporaryDirectory(dir=make_private(store.folder.parent / "trials"), ignore_cleanup_errors=True) as area:
        yield Path(area)
