"""Room for worktrees that serve one command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nightrail.core.errors import NightrailError
from nightrail.journal.home import make_private
from nightrail.journal.lock import holding
from nightrail.workspace.store import Store


@contextmanager
def scratch_area(store: Store) -> Iterator[Path]:
    """Opens the store too. What a killed command leaves here, `gc` removes."""
    make_private(store.folder)
    store.open()
    with TemporaryDirectory(dir=make_private(store.folder.parent / "trials"), ignore_cleanup_errors=True) as area:
        yield Path(area)


@contextmanager
def kept_area(store: Store) -> Iterator[Path]:
    """The same room each time, since a reset beats a checkout. If another command has it, a scratch area."""
    with ExitStack() as stack:
        area = make_private(store.folder.parent / "trials" / "kept")
        try:
            stack.enter_context(holding(area / "lock", "", patience=0))
        except NightrailError:
            area = stack.enter_context(scratch_area(store))
        else:
            make_private(store.folder)
            store.open()
        yield area
