"""Fitting text to a terminal's width. A pipe gets each line whole."""

import os
import re
import sys
import textwrap
from collections.abc import Iterator

import click

_COMMAND = re.compile(r"(^ *|: )(?=(?:nightrail|git) [a-z])")
NARROWEST = 30


def show(text: str, *, err: bool = False) -> None:
    try:
        width = os.get_terminal_size((sys.stderr if err else sys.stdout).fileno()).columns
    except (OSError, ValueError):
        width = 0
    click.echo(fitted(text, width), err=err)


def fitted(text: str, width: int) -> str:
    if width < NARROWEST:
        return text
    return "\n".join(row for line in text.split("\n") for row in _rows(line, width))


def _rows(line: str, width: int) -> Iterator[str]:
    """Breaks between words, and never within a command, which is there to be copied."""
    if len(click.unstyle(line)) <= width or not line.strip():
        yield line
        return
    indent = " " * (len(line) - len(line.lstrip(" ")) + 2)
    found = _COMMAND.search(line)
    words, command = (line[: found.end()], line[found.end() :]) if found else (line, "")
    if not words.strip():
        yield line
        return
    colours = len(words[:width]) - len(click.unstyle(words[:width]))  # they take no room in the first row
    first, *others = textwrap.wrap(
        words, width + colours, subsequent_indent=" " * colours + indent, break_long_words=False, break_on_hyphens=False
    )
    yield first
    yield from (row[colours:] for row in others)
    if command:
        yield f"{indent}  {command}"
