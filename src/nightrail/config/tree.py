"""A config before it has types: what a YAML file and the SDK's objects are both turned into."""

import os
from collections import abc

from msgspec import Struct, structs

from nightrail.config.findings import KeyPath, dotted, unreadable
from nightrail.config.limits import CHARACTERS_PER_VALUE, MAX_NESTING, MAX_VALUES, TOO_MANY_VALUES


class Scalar(Struct):
    value: object
    text: str | None  # as typed, where it may stand for text
    line: int | None = None


class Sequence(Struct):
    items: list["Tree"]
    line: int | None = None


class Entry(Struct):
    value: "Tree"
    line: int | None = None  # of the key


class Mapping(Struct):
    entries: dict[str, Entry]
    line: int | None = None


Tree = Scalar | Sequence | Mapping


def tree_of(value: object) -> Tree:
    """The tree of objects built in Python. One that is used twice counts twice, as an alias does."""
    size = 0

    def walk(value: object, path: KeyPath) -> Tree:
        nonlocal size
        if isinstance(value, Struct):
            value = structs.asdict(value)
            size -= sum(item is None for item in value.values())  # a file would leave these out
        size += 1 + (len(value) // CHARACTERS_PER_VALUE if isinstance(value, str) else 0)
        if size > MAX_VALUES:
            raise unreadable(TOO_MANY_VALUES)
        if len(path) > MAX_NESTING:
            raise unreadable(f"{dotted(path[:3])} is nested more than {MAX_NESTING} levels deep.")
        if isinstance(value, abc.Mapping):
            if not all(isinstance(key, str) for key in value):
                raise unreadable(f"the keys of {dotted(path) or 'the config'} must be text.")
            return Mapping({key: Entry(walk(item, (*path, key))) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return Sequence([walk(item, (*path, index)) for index, item in enumerate(value)])
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        return Scalar(value, value if isinstance(value, str) else None)

    return walk(value, ())
