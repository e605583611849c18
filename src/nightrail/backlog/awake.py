"""Keeping the machine from going to sleep while a night runs."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from nightrail.workspace.places import find_program

# Each holds its lock for as long as the command after it runs.
INHIBITORS = {
    "caffeinate": ["-is"],
    "systemd-inhibit": ["--what=idle:sleep", "--who=nightrail", "--why=A night is at work"],
}


@contextmanager
def kept_awake() -> Iterator[None]:
    for name, flags in INHIBITORS.items():
        if program := find_program(name, os.environ):
            quiet = subprocess.DEVNULL
            # `cat` ends when its pipe closes, so the lock goes even if the runner is killed.
            with subprocess.Popen(
                [program, *flags, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            ) as holder:
                yield
                holder.terminate()
            return
    yield
