"""The checks as a round would meet them: in a worktree, which lacks most of what git ignores."""

from pathlib import Path

from nightrail.backlog.preflight import preflight
from nightrail.backlog.scratch import kept_area
from nightrail.core.events import Origin
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.engine.session import store_of
from nightrail.engine.workshop import Workshop
from nightrail.workspace.pool import Worktree
from nightrail.workspace.sandbox import use_sandbox


def rehearse(loop: Loop, root: Path, origin: Origin, tree: str) -> Ending | dict[str, str] | None:
    """As `preflight`, on a snapshot. None where there is no commit, and so can be no night."""
    store = store_of(root)
    head = store.repository and store.repository.git.line("rev-parse", "-q", "--verify", "HEAD", ok=(0, 1))
    if not head:
        return None
    with kept_area(store) as area:
        workshop = Workshop(store, loop, use_sandbox(loop.sandbox.mode), from_commits=True)
        return preflight(workshop, origin, Worktree(store, area / "check"), head, tree, Hooks(), logins=False)
