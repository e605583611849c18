"""The files of JSON lines in which CLIs log their model calls, read as they grow."""

from collections.abc import Iterator
from pathlib import Path

from nightrail.agents.lines import Event, JsonLines
from nightrail.agents.side_files import GrowingFile


class Records:
    def __init__(self, path: Path, offset: int = 0) -> None:
        self._file, self._lines = GrowingFile(path, offset), JsonLines()

    def news(self) -> Iterator[Event]:
        for text in self._file.news():
            yield from self._lines.feed(text)
