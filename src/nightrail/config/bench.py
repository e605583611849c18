"""A bench file: which configs to compare, and how often."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta, inspect, structs

from nightrail.config.builder import _Builder
from nightrail.config.findings import UNREADABLE, Finding, InvalidConfig, KeyPath, quoted, unreadable
from nightrail.config.load import _read_text, shown
from nightrail.config.reader import read_yaml
from nightrail.core.loop import Section

MOST_REPEATS = 1000
SHAPE = 'A bench file has "repeat: N", and under "configs:" entries such as "- {id: cheap, loopfile: cheap.yaml}".'


class Entrant(Section, frozen=True, kw_only=True):
    id: str
    loopfile: str  # from the bench file's folder


class Bench(Section, frozen=True, kw_only=True):
    name: str | None = None
    task: str | None = None  # only a label
    repeat: Annotated[int, Meta(ge=1, le=MOST_REPEATS)]
    configs: list[Entrant]


def load_bench(path: Path) -> Bench:
    try:
        if not path.is_file():
            raise unreadable(f"no such file. {SHAPE}")
        if not (text := _read_text(path)).strip():
            raise unreadable(f"the file is empty. {SHAPE}")
        tree, builder = read_yaml(text), _Builder()
        bench: Bench = builder.read(tree, inspect.type_info(Bench), (), tree.line)
        findings = builder.errors or [
            Finding(UNREADABLE, "error", message, builder.lines.get(key)) for key, message in _faults(bench, path)
        ]
    except InvalidConfig as error:
        findings = error.findings
    if findings:
        raise InvalidConfig([structs.replace(finding, file=shown(path)) for finding in findings])
    return bench


def _faults(bench: Bench, path: Path) -> Iterator[tuple[KeyPath, str]]:
    if not bench.configs:
        yield ("configs",), f"configs is empty. {SHAPE}"
    seen = set()
    for index, each in enumerate(bench.configs):
        if each.id in seen:
            yield ("configs", index, "id"), f"the id {quoted(each.id)} is used twice. Give each config its own."
        if not (path.parent / each.loopfile).is_file():
            message = f"there is no loopfile {quoted(each.loopfile)}. Give its path from this file's folder."
            yield ("configs", index, "loopfile"), message
        seen.add(each.id)
