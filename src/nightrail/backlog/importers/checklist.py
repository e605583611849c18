"""Markdown in which each `- [ ]` is an item."""

from collections.abc import Iterator

from msgspec import Struct

from nightrail.backlog.importers.markdown import Line, Outline, Place, joined
from nightrail.backlog.importers.naming import Ids, prose_keys
from nightrail.backlog.importers.wording import item_text
from nightrail.core.items import Draft, slug


class _Box(Struct):
    line: Line
    place: Place
    id: str
    body: list[Line] = []
    parts: list[str] = []  # the ids of the boxes nested in it


class _Bullet(Struct):
    line: Line
    place: Place
    owner: _Box | None  # its own box, or the nearest around it
    _inside: Place | None = None

    @property
    def inside(self) -> Place:
        """The place of the bullets nested in it."""
        self._inside = self._inside or self.place.under(self.line.title)
        return self._inside


def drafts(lines: list[Line]) -> Iterator[Draft]:
    boxes = _boxes(lines)
    entries = [(box.place.key, box.line.title, joined(box.body)) for box in boxes]
    for box, (_, title, detail), key in zip(boxes, entries, prose_keys("markdown", entries), strict=True):
        text = item_text(title, detail, f"Listed under: {box.place.trail}" if box.place.trail else "")
        yield Draft(id=box.id, text=text, after=tuple(box.parts), done=box.line.ticked, key=key)


def _boxes(lines: list[Line]) -> list[_Box]:
    boxes: list[_Box] = []
    around: list[_Bullet] = []
    outline, ids = Outline(), Ids()
    above = Line("blank", "")
    for line in lines:
        if line.kind == "prose" and above.kind in ("box", "bullet", "prose") and around:
            line = _continuing(line, around[-1].line)
        while around and _ends(around[-1].line, line):
            around.pop()
        above = line
        owner = around[-1].owner if around else None
        if line.kind in ("box", "bullet"):
            place = around[-1].inside if around else outline.place
            if line.kind == "box" and line.title:
                boxes.append(_Box(line, place, ids.fresh(slug(line.title))))
                around.append(_Bullet(line, place, boxes[-1]))
                if owner:
                    owner.parts.append(boxes[-1].id)
                continue
            around.append(_Bullet(line, place, owner))
        if owner:
            owner.body.append(line)
        elif line.kind == "heading":
            outline.enter(line)
    return boxes


def _continuing(line: Line, bullet: Line) -> Line:
    """Prose straight below a bullet goes on with it, even if it is not indented."""
    if line.indent > bullet.indent:
        return line
    indent = bullet.indent + 2
    return Line("prose", " " * indent + line.text.lstrip(), indent)


def _ends(bullet: Line, line: Line) -> bool:
    # One stray space does not nest a bullet.
    slack = 0 if line.kind == "prose" else 1
    return line.kind not in ("blank", "code") and line.indent <= bullet.indent + slack
