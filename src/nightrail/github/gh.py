"""The one place that starts GitHub's command line."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from nightrail.core.errors import NightrailError
from nightrail.workspace.places import find_program

PATIENCE_SECONDS = 120
LOGGED_OUT = 4
_FOR_PEOPLE = ("GH_FORCE_TTY", "CLICOLOR_FORCE")  # these would colour its JSON


class Gh:
    def __init__(self, cwd: Path) -> None:
        # Looked up now, so that no node can put another earlier on PATH.
        if not (program := find_program("gh", os.environ)):
            raise NightrailError("gh is not installed. Get it from https://cli.github.com, then run: gh auth login")
        self._program, self._cwd = program, cwd
        self.env = {name: value for name, value in os.environ.items() if name not in _FOR_PEOPLE}

    def json(self, *args: str, purpose: str, payload: object = None) -> Any:
        """`purpose` ends the sentence "gh could not ..."."""
        try:
            done = subprocess.run(
                [self._program, *args],
                cwd=self._cwd,
                env=self.env,
                input=b"" if payload is None else json.dumps(payload).encode(),
                capture_output=True,
                timeout=PATIENCE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise NightrailError(f"gh could not {purpose}: no answer in {PATIENCE_SECONDS} s") from None
        if done.returncode == LOGGED_OUT:
            raise NightrailError("gh is not logged in. Run `gh auth login`, or set GH_TOKEN.")
        if done.returncode:
            # `gh api` leaves the cause of a refusal on stdout.
            said = (done.stderr + done.stdout).decode(errors="replace").strip()
            raise NightrailError(f"gh could not {purpose}: {said[:1000]}")
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise NightrailError(f"gh could not {purpose}: its answer is not JSON") from None
