"""Config files as values, so that a change of layout is no change."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

from nightrail.core.source import code

Table = dict[str, Any]
# SyntaxError is what the XML parser raises.
UNREADABLE = (ValueError, SyntaxError, RecursionError, configparser.Error)


def parse_json(text: str) -> Table:
    return table(json.loads(text or "{}"))


def parse_commented_json(text: str) -> Table:
    return parse_json(re.sub(r",(?=\s*+[\]}])", "", code(text, "java", keep_strings=True)))


def parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, default_section="\0")
    # configparser takes quadratic time over a long run of spaces.
    parser.read_string(re.sub(r"(?<=\S)[^\S\n]++", " ", text))
    return {name: dict(parser[name]) for name in parser.sections()}


def ini_words(text: str) -> Table:
    sections = parse_ini(text).items()
    return {name: {key: value.split() for key, value in section.items()} for name, section in sections}


def significant_lines(text: str) -> list[str]:
    lines = (line.rstrip() for line in text.split("\n"))
    return [line for line in lines if line and not line.lstrip().startswith(("#", "// "))]


_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": parse_commented_json,
    ".jsonc": parse_commented_json,
    ".toml": tomllib.loads,
    ".ini": ini_words,
    ".cfg": ini_words,
}


def parse_by_suffix(path: str, text: str) -> object:
    """A value to compare. A text that does not parse is its own value."""
    try:
        return _PARSERS.get(posixpath.splitext(path)[1], significant_lines)(text)
    except UNREADABLE:
        return text


def table(value: object) -> Table:
    return value if isinstance(value, dict) else {}


def array(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def dig(value: object, dotted: str) -> Any:
    for key in dotted.split("."):
        value = table(value).get(key)
    return value


def leniently(parse: Callable[[str], Table], text: str) -> Table:
    """The file's content, or nothing if it does not parse."""
    try:
        return parse(text)
    except UNREADABLE:
        return {}
