"""Lines and JSON lines from a stream, in bounded memory however long a line is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nightrail.agents.reply_text import ReplyText
from nightrail.agents.side_files import json_object

Event = dict[str, Any]

LONG_LINE = 1 << 20  # characters
_LONGEST_SHRUNK_LINE = 2 << 20
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])*+')
_LONGEST_ESCAPE = 6


class Lines:
    """Whole lines, of which only the start is kept."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._rest = ""

    def feed(self, text: str) -> list[str]:
        *lines, self._rest = (line[: self._width] for line in (self._rest + text).split("\n"))
        return lines


class JsonLines:
    """One object a line. Other lines are skipped. In a very long line, each string is cut as a reply is."""

    def __init__(self) -> None:
        self._rest = ""
        self._long: _ShrunkLine | None = None

    def feed(self, text: str) -> Iterator[Event]:
        *ends, rest = text.split("\n")
        for end in ends:
            self._add(end)
            line, self._rest, self._long = self._long.text() if self._long else self._rest, "", None
            if line.startswith("{") and (event := json_object(line)):
                yield event
        self._add(rest)

    def _add(self, text: str) -> None:
        self._rest += text
        if self._long or len(self._rest) > LONG_LINE:
            self._long = self._long or _ShrunkLine()
            self._rest = self._long.take(self._rest)


class _ShrunkLine:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._size = 0
        self._string: ReplyText | None = None
        self._hopeless = False

    def take(self, text: str) -> str:
        """Returns what it cannot take yet: the first half of an escape."""
        at = 0
        while at < len(text) and not self._hopeless:
            if self._string is None:
                quote = text.find('"', at)
                self._keep(text[at:] if quote < 0 else text[at:quote])
                if quote < 0:
                    break
                self._string, at = ReplyText(), quote + 1
                continue
            body = _STRING_BODY.match(text, at)
            assert body
            self._string.add(json.loads(f'"{body[0]}"', strict=False))
            at = body.end()
            if text.startswith('"', at):
                self._keep(json.dumps(self._string.text(), ensure_ascii=False))
                self._string, at = None, at + 1
            elif len(text) - at < _LONGEST_ESCAPE:
                return text[at:]
            else:
                self._hopeless = True
        return ""

    def text(self) -> str:
        return "" if self._hopeless else "".join(self._parts)

    def _keep(self, part: str) -> None:
        self._parts.append(part)
        self._size += len(part)
        self._hopeless = self._size > _LONGEST_SHRUNK_LINE
