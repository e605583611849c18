"""Rounds on other machines, through Temporal."""

from importlib.util import find_spec

from nightrail.core.errors import NightrailError
from nightrail.core.extras import how_to_install

if find_spec("temporalio") is None:
    raise NightrailError(f"rounds on other machines need temporalio. {how_to_install('temporal')}")
