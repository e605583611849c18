"""A finished call's answer, kept from the moment that it comes until the journal has it.

In between, the call's work is snapshotted and merged, and a crash then must not have it paid for again. The answer
lies beside the index of the folder that holds the work, and goes when that folder is reset.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from nightrail.core.events import NodeEnded
from nightrail.engine.context import Run
from nightrail.journal.encoding import encode
from nightrail.workspace.folder import ANSWERS


def keep_answer(run: Run, slot: Path, answer: NodeEnded) -> Path:
    path = slot / ANSWERS / f"{run.folder.name}.{answer.call}"
    with suppress(OSError):  # the journal will say that the disk is full
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode(answer))
    return path


def kept_answers(run: Run, slot: Path) -> Iterator[NodeEnded]:
    """Those of the run's calls in this folder that the journal has not seen end."""
    for call in list(run.state.spend.open):
        path = slot / ANSWERS / f"{run.folder.name}.{call}"
        try:
            answer = msgspec.json.decode(path.read_bytes(), type=NodeEnded)
        except (OSError, msgspec.DecodeError):
            continue
        if answer.node in run.state.running:
            yield answer
        path.unlink()
