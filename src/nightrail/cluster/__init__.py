"""Rounds on other machines, through Temporal."""

from importlib.util import find_spec

from nightrail.core.errors import NightrailError

if find_spec("temporalio") is None:
    raise NightrailError("rounds on other machines need temporalio. Install it: pip install 'nightrail[temporal]'")
