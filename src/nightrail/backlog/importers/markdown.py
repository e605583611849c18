"""Markdown as a list of lines, each with its kind: what checklists and plans are both read from."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct

from nightrail.backlog.importers.limits import MOST_ENTRIES, within
from nightrail.backlog.importers.naming import key_of, plain
from nightrail.config.findings import unreadable

Kind = Literal["blank", "heading", "box", "bullet", "rule", "fence", "code", "prose"]
_Numbered = Iterator[tuple[int, str]]

_MARKER = r"(?:[-*+]|[0-9]{1,9}[.)])"
_BOX = re.compile(rf"{_MARKER}\s*+\[\s*+([xX]?)\s*+\](?![(\[])\s*(.*)")
_BULLET = re.compile(rf"{_MARKER}(?:\s+(.*)|$)")
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_RULE = re.compile(r"([-*_=])(?: *+\1){2,}+")
_FENCE = re.compile(rf"(\s*+(?:{_MARKER}\s++)?)(`{{3,}}+(?!.*`)|~{{3,}})")
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*\n(?:(?:[\w-]+:.*|[ \t#].*|- [^\[].*)?\n)*+---[ \t]*$", re.MULTILINE)
_CODE_OR_COMMENT = re.compile(r"(`++[^`]*+`*+)|<!--.*?(?:-->|($))")
_MOST_TRAIL_CHARS = 300


class Line(Struct, gc=False):
    kind: Kind
    text: str
    indent: int = 0
    title: str = ""  # of a heading, box or bullet
    level: int = 0  # of a heading
    ticked: bool = False


class Place(Struct, frozen=True):
    """The headings and bullets that something is listed under."""

    key: str = ""
    trail: str = ""

    def under(self, title: str) -> "Place":
        trail = f"{self.trail} > {title}" if self.trail else title
        return Place(key_of("place", self.key, plain(title)), trail[-_MOST_TRAIL_CHARS:])


class Outline:
    """Follows the headings down a document."""

    def __init__(self) -> None:
        self.open = [(0, Place())]

    @property
    def place(self) -> Place:
        return self.open[-1][1]

    def close(self, level: int) -> None:
        while self.open[-1][0] >= level:
            self.open.pop()

    def enter(self, heading: Line) -> None:
        self.close(heading.level)
        self.open.append((heading.level, self.place.under(heading.title)))


def lines_of(text: str) -> list[Line]:
    """Front matter and comments are left out."""
    front = _FRONT_MATTER.match(text)
    skipped = front[0].count("\n") + 1 if front else 0
    rest = enumerate(text.split("\n")[skipped:], skipped + 1)
    lines: list[Line] = []
    entries = 0
    for number, raw in rest:
        if fence := _FENCE.match(raw):
            lines += _code_block(raw, fence, number, rest)
            continue
        if "<!--" in raw and not (raw := _uncommented(raw, number, rest)).strip():
            continue
        line = _classified(raw)
        if _underlines(line, lines):
            title = lines.pop().text
            line = Line("heading", title, title=title, level=1 if "=" in raw else 2)
        entries += line.kind in ("box", "heading")
        within(entries, MOST_ENTRIES, "boxes and headings")
        lines.append(line)
    return lines


def joined(lines: Iterable[Line]) -> str:
    """The lines as text, less their common indent and the blank lines and rules at either end."""
    kept = list(lines)
    filled = [index for index, line in enumerate(kept) if line.kind not in ("blank", "rule")]
    if not filled:
        return ""
    margin = " " * min(kept[index].indent for index in filled)
    return "\n".join(line.text.removeprefix(margin) for line in kept[filled[0] : filled[-1] + 1]).rstrip()


def _width(margin: str) -> int:
    return len(margin.expandtabs(4))


def _indent(raw: str) -> int:
    return _width(raw[: len(raw) - len(raw.lstrip())])


def _classified(raw: str) -> Line:
    if not (content := raw.strip()):
        return Line("blank", "")
    indent = _indent(raw)
    text = " " * indent + content
    if box := _BOX.match(content):
        return Line("box", text, indent, box[2], ticked=bool(box[1]))
    if _RULE.fullmatch(content):
        return Line("rule", text, indent)
    if bullet := _BULLET.match(content):
        return Line("bullet", text, indent, bullet[1] or "")
    if indent < 4 and (heading := _HEADING.match(content)):
        unclosed = heading[2].rstrip("#")
        return Line(
            "heading", text, indent, unclosed.strip() if unclosed.endswith(" ") else heading[2], len(heading[1])
        )
    return Line("prose", text, indent)


def _underlines(line: Line, above: list[Line]) -> bool:
    """Whether a row of = or - makes a heading of the one line of prose above it."""
    if line.kind != "rule" or line.text[0] not in "=-" or not above:
        return False
    alone = len(above) == 1 or above[-2].kind in ("blank", "heading")
    return alone and above[-1].kind == "prose" and not above[-1].indent


def _code_block(opening: str, fence: re.Match[str], number: int, rest: _Numbered) -> list[Line]:
    margin, bar = fence.groups()
    indent, width = _indent(opening), _width(margin)
    block = [Line("fence", " " * indent + opening.strip(), indent)]
    for _, raw in rest:
        # Tabs past the fence's own margin are part of the code.
        block.append(Line("code", " " * width + raw[len(margin) :] if raw.startswith(margin) else raw, indent))
        if raw.lstrip().startswith(bar) and not raw.strip().strip(bar[0]) and _indent(raw) < width + 4:
            return block
    _refuse_hidden_items((line.text for line in block), "code block", bar, number)
    return block


def _uncommented(raw: str, number: int, rest: _Numbered) -> str:
    shown = _CODE_OR_COMMENT.sub(lambda found: found[0] if found[1] or found[2] is not None else "", raw)
    # In the middle of a sentence, a comment that does not close on its line is only being talked about.
    if not shown.lstrip().startswith("<!--") and not shown.rstrip().endswith("<!--"):
        return shown
    before, _, after = shown.partition("<!--")
    hidden = []
    for _, line in chain([(number, after)], rest):
        if "-->" in line:
            return before + line.partition("-->")[2]
        hidden.append(line)
    _refuse_hidden_items(hidden, "comment", "-->", number)
    return before


def _refuse_hidden_items(hidden: Iterable[str], what: str, closer: str, number: int) -> None:
    if any(_classified(raw).kind in ("box", "heading") for raw in hidden):
        raise unreadable(f"this {what} is never closed, so it hides the rest. End it with {closer[:20]}", number)
