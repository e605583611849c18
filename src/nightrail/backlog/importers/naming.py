"""What an imported item is called: its id in the backlog, and the key by which a later import knows it."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from nightrail.core.items import VALID_ID

_DECORATION = re.compile("[*_~`\u2705\u2713\u2714\ufe0f]")  # emphasis, and the ticks that people add when done


class Ids:
    """Hands out valid ids, each one once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self.tries: Counter[str] = Counter()

    def fresh(self, name: str) -> str:
        stem = candidate = valid_id(name)
        while candidate in self.taken:
            self.tries[stem] += 1
            candidate = f"{stem[:70]}-{self.tries[stem] + 1}"
        self.taken.add(candidate)
        return candidate


def valid_id(name: str) -> str:
    if VALID_ID.fullmatch(name):
        return name
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:80] or "item"


def ids_for(names: Iterable[str]) -> dict[str, str]:
    """A distinct id for each of a source's names. A name that is valid already is kept."""
    kept = {name: VALID_ID.fullmatch(name) is not None for name in names}
    ids = Ids(name for name in kept if kept[name])
    return {name: name if kept[name] else ids.fresh(name) for name in kept}


def plain(prose: str) -> str:
    """Prose without what a formatter, or ticking it off, may change."""
    return " ".join(_DECORATION.sub("", unicodedata.normalize("NFKC", prose)).casefold().split())


def key_of(source: str, *parts: str) -> str:
    digest = hashlib.blake2b("\0".join(parts).encode(), digest_size=12)
    return f"{source}:{digest.hexdigest()}"


def prose_keys(source: str, entries: list[tuple[str, str, str]]) -> Iterator[str]:
    """Keys for entries that have no id, each given as its place, title and detail.

    The detail counts only between namesakes, so that adding a note does not make a new item. Twins are numbered.
    """
    names = [(place, plain(title)) for place, title, _ in entries]
    namesakes = Counter(names)
    twins: Counter[tuple[str, ...]] = Counter()
    for name, (_, _, detail) in zip(names, entries, strict=True):
        parts = (*name, plain(detail) if namesakes[name] > 1 else "")
        twins[parts] += 1
        yield key_of(source, *parts, str(twins[parts]))
