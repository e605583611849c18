"""From YAML text to a tree, with aliases, merges and prose resolved."""

import re
from typing import Any

import yaml

from nightrail.config.findings import quoted, unreadable
from nightrail.config.limits import CHARACTERS_PER_VALUE, MAX_NESTING, MAX_VALUES, TOO_MANY_VALUES
from nightrail.config.scalars import resolve
from nightrail.config.syntax import events, prepared
from nightrail.config.tree import Entry, Mapping, Scalar, Sequence, Tree
from nightrail.core.loop import Node

PROSE_KEYS = ("prompt", "rubric")
_COLON = re.compile(r"\s*:")
_ISSUE_NUMBER = re.compile(r" +(#\d+)")


def read_yaml(text: str) -> Tree:
    return _Reader(prepared(text)).document()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.events = events(text)
        self.ahead: Any = next(self.events)
        self.anchors: dict[str, tuple[Tree, int]] = {}  # each with its size
        self.size = 0

    def document(self) -> Tree:
        found: Tree | None = None
        while not isinstance(self.ahead, yaml.StreamEndEvent):
            if isinstance(self.take(), yaml.DocumentStartEvent):
                tree = self.value(0)
                if isinstance(tree, Scalar) and tree.text == "":
                    continue
                if found:
                    raise unreadable('a second YAML document starts here. Remove the "---" above it.', tree.line)
                found = tree
        if found is None:
            raise unreadable("the file is empty. Run `nightrail init --force` to write one.", 1)
        return found

    def take(self) -> Any:
        event, self.ahead = self.ahead, next(self.events)
        self.grow(1 + len(getattr(event, "value", "")) // CHARACTERS_PER_VALUE, event)
        return event

    def grow(self, size: int, event: Any) -> None:
        self.size += size
        if self.size > MAX_VALUES:
            raise unreadable(TOO_MANY_VALUES, _line(event))

    def value(self, depth: int) -> Tree:
        before = self.size
        event = self.take()
        if depth > MAX_NESTING:
            raise unreadable(f"this is nested more than {MAX_NESTING} levels deep.", _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            # Read as a tag, `run: ! grep x` would lose its `!` and mean the opposite.
            raise unreadable('YAML reads a leading "!" as a tag. Put the whole value in quotes.', _line(event))
        tree: Tree
        if isinstance(event, yaml.ScalarEvent):
            tree = Scalar(resolve(event.value) if _is_plain(event) else event.value, event.value, _line(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            tree = Sequence([], _line(event))
            while not isinstance(self.ahead, yaml.SequenceEndEvent):
                tree.items.append(self.value(depth + 1))
            self.take()
        else:
            tree = self.mapping(event, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = tree, self.size - before
        return tree

    def alias(self, event: Any) -> Tree:
        if event.anchor not in self.anchors:
            raise unreadable(
                f"no anchor &{event.anchor} is complete above this line. If this is text, put it in quotes.",
                _line(event),
            )
        tree, size = self.anchors[event.anchor]
        self.grow(size, event)
        return tree

    def mapping(self, start: Any, depth: int) -> Mapping:
        entries: dict[str, Entry] = {}
        while not isinstance(self.ahead, yaml.MappingEndEvent):
            key = self.value(depth)
            if not isinstance(key, Scalar) or key.text is None:
                raise unreadable("a key must be text. If the braces or brackets are text, use quotes.", key.line)
            if key.text in entries:
                first = entries[key.text].line
                raise unreadable(f"duplicate key {quoted(key.text)}, first set on line {first}. Keep one.", key.line)
            event = self.ahead
            value = self.value(depth)
            if isinstance(value, Scalar) and _is_plain(event):
                self.refuse_lost_number(key.text, event)
                if start.flow_style and event.value:
                    self.rejoin(key.text, value, event)
            if start.flow_style and isinstance(value, Scalar) and value.text == "" and ":" in key.text:
                raise unreadable(f"{quoted(key.text)} has no value. Put a space after the colon.", key.line)
            entries[key.text] = Entry(value, key.line)
        self.take()
        return Mapping(_merged(entries), _line(start))

    def rejoin(self, key: str, value: Scalar, event: Any) -> None:
        """Inside braces, YAML reads the words after each comma as a key with no value. Give them back to the prose."""
        end = event.end_mark.index
        while self.loose_words_follow():
            words = self.take()
            self.take()  # the value that YAML made up
            name, colon, _ = words.value.partition(":")
            if colon and (key not in PROSE_KEYS or name in Node.__struct_fields__) and name.isidentifier():
                raise unreadable(f"{quoted(words.value)} has no value. Put a space after the colon.", _line(words))
            if key not in PROSE_KEYS:
                raise unreadable(
                    f"the comma before {quoted(words.value)} ends the value of {quoted(key)}, as it is inside braces. "
                    "Put the whole value in quotes, or a list in [brackets].",
                    _line(words),
                )
            self.refuse_lost_number(key, words)
            end = words.end_mark.index
        if rest := self.text[event.end_mark.index : end]:
            value.value = value.text = event.value + _folded(rest)

    def loose_words_follow(self) -> bool:
        end = self.ahead.end_mark.index
        return isinstance(self.ahead, yaml.ScalarEvent) and not _COLON.match(self.text, end)

    def refuse_lost_number(self, key: str, event: Any) -> None:
        if key in ("goal", *PROSE_KEYS) and (lost := _ISSUE_NUMBER.match(self.text, event.end_mark.index)):
            raise unreadable(
                f"YAML reads {quoted(lost[1])} as a comment, which cuts {quoted(key)} short. Put the text in quotes.",
                event.end_mark.line + 1,
            )


def _merged(entries: dict[str, Entry]) -> dict[str, Entry]:
    """Apply `<<`: a mapping's own keys win, then those of the earliest source."""
    merge = entries.pop("<<", None)
    if merge is None:
        return entries
    inherited: dict[str, Entry] = {}
    for source in merge.value.items if isinstance(merge.value, Sequence) else [merge.value]:
        if not isinstance(source, Mapping):
            raise unreadable('"<<" takes a mapping or a list of mappings, as in `<<: *defaults`.', merge.line)
        for key, entry in source.entries.items():
            inherited.setdefault(key, entry)
    return inherited | entries


def _folded(text: str) -> str:
    """Join lines as YAML does in unquoted text: a line break is a space, and a blank line is a line break."""
    joined = re.sub(r"(?<![ \t])[ \t]*\n[ \t]*|\n[ \t]*", "\n", text)
    return re.sub(r"\n(\n*)", lambda found: found[1] or " ", joined)


def _is_plain(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and event.tag is None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
