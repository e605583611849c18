"""Checking afterwards what was claimed."""

from pathlib import Path

from nightrail.backlog import verify as verifying
from nightrail.backlog.verify import Verification
from nightrail.config.find import root_of
from nightrail.engine.context import Hooks, Stop
from nightrail.sdk.project import Place


def verify(
    revision: str = "HEAD",
    *,
    config: Place | None = None,
    approved: bool = False,
    cwd: Place | None = None,
    stop: Stop | None = None,
) -> Verification:
    """Judge a commit, or each one of `START..END`, again from a clean checkout."""
    path = Path(cwd or "", config).absolute() if config else None
    return verifying.verify(root_of(cwd), revision, path, approved, Hooks(stop=stop or Stop()))
