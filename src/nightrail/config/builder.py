"""From a tree to a section. The expected type decides how a scalar is read, so `model: 4.10` stays "4.10"."""

import re
from typing import Any, TypeGuard, TypeVar

from msgspec import inspect

from nightrail.config.findings import UNREADABLE, Finding, InvalidConfig, KeyPath, dotted, nearest, quoted, suggestion
from nightrail.config.forms import (
    ANCHOR_PREFIX,
    LOOKS_LIKE_PATH,
    Number,
    describe,
    forms_of,
    keywords,
    may_be_empty,
    type_of,
)
from nightrail.config.limits import MAX_ERRORS, MAX_NODES, MAX_NUMBER, TOO_MANY_NODES
from nightrail.config.scalars import resolve
from nightrail.config.tree import Entry, Mapping, Scalar, Sequence, Tree
from nightrail.core.loop import Check, Loop, Rails, Section

RULE_OF_KEY = {"max_iterations": "L002", "max_cost_usd": "L002", "weight": "L006", "concurrency": "L007"}
_NO_FIT = object()
S = TypeVar("S", bound=Section)


def build(tree: Tree, section: type[S]) -> tuple[S, dict[KeyPath, int]]:
    """The section, and the line of each key. Raises InvalidConfig with all that is wrong."""
    builder = _Builder()
    built = builder.read(tree, type_of(section), (), tree.line)
    if builder.errors:
        raise InvalidConfig(builder.errors)
    return built, builder.lines


class _Builder:
    def __init__(self) -> None:
        self.errors: list[Finding] = []
        self.lines: dict[KeyPath, int] = {}

    def refuse(self, message: str, line: int | None, rule: str = UNREADABLE) -> None:
        self.errors.append(Finding(rule, "error", message, line))
        if len(self.errors) == MAX_ERRORS:
            raise InvalidConfig(self.errors)

    def read(self, tree: Tree, kind: inspect.Type, path: KeyPath, line: int | None) -> Any:
        if line:
            self.lines[path] = line
        if isinstance(tree, Scalar) and tree.text and not _is_text(tree.text):
            return self.refuse(f"{dotted(path)} holds a NUL or a byte that is not text. Remove it.", line)
        # A list comes last, since it also takes a lone string.
        for form in sorted(forms_of(kind), key=lambda form: isinstance(form, inspect.ListType)):
            if isinstance(form, inspect.ListType) and _is_lone_item(tree, kind):
                tree = Sequence([tree])
            if (value := self.fit(tree, form, path, line)) is not _NO_FIT:
                return value
        rule = RULE_OF_KEY.get(str(path[-1]), UNREADABLE) if path else UNREADABLE
        return self.refuse(_mismatch(tree, kind, path), line, rule)

    def fit(self, tree: Tree, form: inspect.Type, path: KeyPath, line: int | None) -> object:
        match tree, form:
            case Mapping(), inspect.StructType():
                return self.section(tree, form, path, line)
            case Scalar(), inspect.StructType() if form.cls is Check and tree.value is not None:
                return self.section(Mapping({"run": Entry(tree, line)}), form, path, line)
            case Mapping(), inspect.DictType():
                return {
                    key: self.read(entry.value, form.value_type, (*path, key), entry.line)
                    for key, entry in tree.entries.items()
                }
            case Sequence(), inspect.ListType() if path == ("checks",) and len(tree.items) > MAX_NODES:
                self.refuse(TOO_MANY_NODES, line, "L016")  # before the work of building each
                return None
            case Sequence(), inspect.ListType():
                return [self.read(item, form.item_type, (*path, i), item.line) for i, item in enumerate(tree.items)]
            case Scalar(), _:
                return _scalar(tree, form)
        return _NO_FIT

    def section(self, tree: Mapping, form: inspect.StructType, path: KeyPath, line: int | None) -> object:
        fields = {field.name: field for field in form.fields}
        errors_before = len(self.errors)
        values = {}
        misspelt = set()
        for key, entry in tree.entries.items():
            if key not in fields:
                if path or not key.startswith(ANCHOR_PREFIX):
                    self.refuse(_unknown_key(key, list(fields), path), entry.line)
                    misspelt.add(nearest(key, fields))
            elif not (isinstance(entry.value, Scalar) and entry.value.value is None and may_be_empty(fields[key])):
                values[key] = self.read(entry.value, fields[key].type, (*path, key), entry.line)
        for name, field in fields.items():
            if field.required and name not in values and name not in misspelt:
                self.refuse(f"{dotted(path)} needs the key {quoted(name)}.", line)
        return form.cls(**values) if len(self.errors) == errors_before else None


def _scalar(scalar: Scalar, form: inspect.Type) -> object:
    value = scalar.value
    if isinstance(form, inspect.StrType) and value is not None and scalar.text is not None:
        return scalar.text
    if isinstance(form, inspect.BoolType) and isinstance(value, bool):
        return value
    if isinstance(form, inspect.LiteralType) and isinstance(value, str) and value in form.values:
        return value
    if isinstance(form, Number) and _is_number(value) and _within(value, form):
        if isinstance(form, inspect.FloatType):
            return float(value)
        if value == int(value):
            return int(value)
    return _NO_FIT


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _within(value: float, form: Number) -> bool:
    return (
        abs(value) <= MAX_NUMBER  # false for NaN too
        and (form.gt is None or value > form.gt)
        and (form.ge is None or value >= form.ge)
        and (form.le is None or value <= form.le)
    )


def _is_text(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not re.search("[\ud800-\udfff]", text))


def _is_lone_item(tree: Tree, kind: inspect.Type) -> bool:
    if not (isinstance(tree, Scalar) and isinstance(tree.value, str)):
        return False
    return not keywords(kind) or bool(re.search(LOOKS_LIKE_PATH, tree.value))


def _unknown_key(key: str, valid: list[str], path: KeyPath) -> str:
    advice = suggestion(key, valid)
    if not path and key in Rails.__struct_fields__:
        advice = 'It belongs under "rails".'
    elif path and key in Loop.__struct_fields__ and not nearest(key, valid):
        advice = "It belongs at the top level."
    elif "prompt" in valid and not nearest(key, valid):
        advice += " If it is part of a prompt or rubric, put that text in quotes."
    return f"unknown key {quoted(key)}{f' in {dotted(path)}' if path else ''}. {advice}"


def _mismatch(tree: Tree, kind: inspect.Type, path: KeyPath) -> str:
    wanted = f"{dotted(path) or 'the config'} must be {describe(kind)}"
    if not isinstance(tree, Scalar):
        is_text = any(isinstance(form, inspect.StrType) for form in forms_of(kind))
        advice = " If this is text, put it in quotes." if is_text and tree.line else ""
        return f"{wanted}, not a {'list' if isinstance(tree, Sequence) else 'mapping'}.{advice}"
    if tree.value is None:
        return f"{wanted}, but has no value."
    if _is_number(tree.value) and abs(tree.value) > MAX_NUMBER:
        return f"{wanted}. Numbers are limited to {MAX_NUMBER:.0e}."
    if not isinstance(tree.value, str):
        return f"{wanted}, not {(tree.text or repr(tree.value))[:80]}."
    advice = ""
    if close := nearest(tree.value, keywords(kind)):
        advice = f" Did you mean {quoted(close)}?"
    elif any(_scalar(Scalar(resolve(tree.value), None), form) is not _NO_FIT for form in forms_of(kind)):
        advice = " Remove the quotes."
    return f"{wanted}, not {quoted(tree.value)}.{advice}"
