"""Shared by the tests that need a working sandbox."""

import os

import pytest

from nightrail.workspace.sandbox import sandbox_fault


def need_sandbox():
    """Skip where bubblewrap does not work, except in CI, which must have it."""
    if fault := sandbox_fault():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(fault)
