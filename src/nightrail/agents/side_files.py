"""Reading the files that an agent writes beside its output. It may have put anything at their paths."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nightrail.agents.driver import utf8_decoder

_CHUNK = 1 << 18
_STRING = r'("(?:\\.|[^"\\])*")'


def json_object(text: str) -> dict[str, Any]:
    """The object in `text`, or an empty one. Unlike msgspec, `json` takes lone surrogates and raw NULs."""
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def commented_object(text: str) -> dict[str, Any]:
    """The object in a CLI's settings, which may have comments and trailing commas."""
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(f"{_STRING}|{extra}", r"\1", text, flags=re.DOTALL)
    return json_object(text)


def read_object(path: Path) -> dict[str, Any]:
    content = _read(path, 0)
    text = content.decode(json.detect_encoding(content), "replace")
    return json_object(text) or json_object(re.sub(r'(?<=":)\s*+\.', "0.", text))  # `bc` prints .6 for 0.6


class GrowingFile:
    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path = path
        self._offset = offset
        self._decoder = utf8_decoder()

    def news(self) -> Iterator[str]:
        """What was appended since the last time."""
        while data := _read(self._path, self._offset):
            self._offset += len(data)
            yield self._decoder.decode(data)


def _read(path: Path, offset: int) -> bytes:
    try:
        # A pipe must not block the runner, nor a link lead it to a file that the agent cannot see.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            return os.pread(descriptor, _CHUNK, offset)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
