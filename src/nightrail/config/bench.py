"""A bench file: which configs to compare, and how often."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from nightrail.config.builder import build
from nightrail.config.findings import UNREADABLE, Finding, InvalidConfig, KeyPath, quoted, unreadable
from nightrail.config.limits import MAX_ERRORS, MAX_REPEATS
from nightrail.config.load import findings_in, read_config_text
from nightrail.config.reader import read_yaml
from nightrail.core.loop import Section

SHAPE = 'A bench file has "repeat: N", and under "configs:" entries such as "- {id: cheap, loopfile: cheap.yaml}".'


class Entrant(Section, frozen=True, kw_only=True):
    id: str
    loopfile: str  # from the bench file's folder


class Bench(Section, frozen=True, kw_only=True):
    name: str | None = None
    task: str | None = None  # only a label
    repeat: Annotated[int, Meta(ge=1, le=MAX_REPEATS)]
    configs: list[Entrant]


def load_bench(path: Path) -> Bench:
    with findings_in(path):
        if not path.is_file():
            raise unreadable(f"no such file. {SHAPE}")
        if not (text := read_config_text(path)).strip():
            raise unreadable(f"the file is empty. {SHAPE}")
        bench, lines = build(read_yaml(text), Bench)
        if faults := [Finding(UNREADABLE, "error", message, lines.get(key)) for key, message in _faults(bench, path)]:
            raise InvalidConfig(faults[:MAX_ERRORS])
    return bench


def _faults(bench: Bench, path: Path) -> Iterator[tuple[KeyPath, str]]:
    if not bench.configs:
        yield ("configs",), f"configs is empty. {SHAPE}"
    seen = set()
    for index, each in enumerate(bench.configs):
        if each.id in seen:
            yield ("configs", index, "id"), f"the id {quoted(each.id)} is used twice. Give each config its own."
        if not os.path.isfile(path.parent / each.loopfile):  # Path.is_file raises on a name that is too long
            message = f"there is no loopfile {quoted(each.loopfile)}. Give its path from this file's folder."
            yield ("configs", index, "loopfile"), message
        seen.add(each.id)
