"""JSON objects as people and agents write them: fields may be null, and numbers or booleans may be in quotes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from nightrail.backlog.importers.limits import MOST_ENTRIES, MOST_JSON_MARKS, within
from nightrail.config.findings import InvalidConfig, quoted, unreadable
from nightrail.core.items import DEFAULT_PRIORITY
from nightrail.core.text import unix_lines

_JSON_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+(?:\{|\]\s*+\Z))')
_NOT_SPACE = re.compile(r"\S")
_PRIORITY = re.compile(r"p?([-+]?[0-9]{1,9})(?:\.0+)?")
_PRIORITY_WORDS = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class Record(Struct):
    fields: dict[str, Any]
    line: int | None
    path: str  # within the JSON value, such as userStories[2]

    def error(self, message: str) -> InvalidConfig:
        return unreadable(f"{self.path}: {message}" if self.path else message, self.line)

    def text(self, name: str) -> str:
        return self._as_text(name, self.fields.get(name))

    def required(self, name: str) -> str:
        if text := self.text(name):
            return text
        raise self.error(f'"{name}" is missing or empty. Give this entry one.')

    def texts(self, name: str) -> list[str]:
        return [text for value in _listed(self.fields.get(name)) if (text := self._as_text(name, value))]

    def prose(self, name: str) -> str:
        """Text, or a list of texts as bullets."""
        if isinstance(self.fields.get(name), list):
            return "\n".join("- " + text.replace("\n", "\n  ") for text in self.texts(name))
        return self.text(name)

    def flag(self, name: str) -> bool:
        text = self.text(name)
        if text.lower() not in _FLAGS:
            raise self.error(f'"{name}" is {quoted(text)}. Use true or false.')
        return _FLAGS[text.lower()]

    def priority(self) -> int:
        text = self.text("priority").lower()
        if number := _PRIORITY.fullmatch(text):
            return int(number[1])
        if text and text not in _PRIORITY_WORDS:
            raise self.error(
                f'"priority" is {quoted(text)}. Use a whole number of up to 9 digits; the lowest is first.'
            )
        return _PRIORITY_WORDS.get(text, DEFAULT_PRIORITY)

    def children(self, name: str) -> list["Record"]:
        return _records(_listed(self.fields.get(name)), self.line, f"{self.path}.{name}".removeprefix("."))

    def _as_text(self, name: str, value: object) -> str:
        if value is None:
            return ""
        if isinstance(value, list | dict):
            raise self.error(f'"{name}" holds a list or an object where text belongs. Write it as a string.')
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        # JSON can escape half of a surrogate pair, which no database or terminal takes.
        return tidied(str(value)).encode(errors="replace").decode().strip()


def tidied(text: str) -> str:
    """With Unix line ends, and without NULs, which no command line or commit message can hold."""
    return unix_lines(text).replace("\0", "")


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def records_in(text: str) -> list[Record]:
    """The objects of a JSON document or of JSON Lines, with lists at the top spread out."""
    within(sum(map(text.count, ",[{")), MOST_JSON_MARKS, "commas and opening brackets")
    records: list[Record] = []
    for value, line in _values(text):
        records += _records(value, line, "") if isinstance(value, list) else [_record(value, line, "")]
        within(len(records), MOST_ENTRIES, "entries")
    return records


def by_field(records: list[Record], name: str) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        value = record.required(name)
        if found.setdefault(value, record) is not record:
            raise record.error(f"an earlier entry has the {name} {quoted(value)} too. Change or remove one.")
    return found


def _values(text: str) -> Iterator[tuple[object, int | None]]:
    """Each value at the top, with its line if it is all on one."""
    decoder = json.JSONDecoder(strict=False)  # people type tabs and line breaks into strings
    line, end = 1, 0
    while start := _NOT_SPACE.search(text, end):
        line += text.count("\n", end, start.start())
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise unreadable(
                f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}. "
                "Look for a stray comma, a comment, a code fence, a merge conflict or a file cut short.",
                error.lineno,
            ) from None
        except (RecursionError, ValueError):
            raise unreadable("this JSON nests too deeply or holds an endless number. Export it again.", line) from None
        breaks = text.count("\n", start.start(), end)
        yield value, None if breaks else line
        line += breaks


def _listed(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def _records(values: list[object], line: int | None, path: str) -> list[Record]:
    within(len(values), MOST_ENTRIES, "entries")
    return [_record(value, line, f"{path}[{index}]") for index, value in enumerate(values) if value is not None]


def _record(value: object, line: int | None, path: str) -> Record:
    if not isinstance(value, dict):
        raise Record({}, line, path).error("this entry is not an object. Write it as {...} with named fields.")
    return Record(value, line, path)
