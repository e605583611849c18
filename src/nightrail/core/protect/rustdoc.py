"""The examples in Rust's doc comments that `cargo test` runs, and what each depends on to be run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from textwrap import dedent
from typing import NamedTuple

from nightrail.core.source import closing, code, compact

_DOC = re.compile(r"(?s)//(?:(?P<line>!)|/(?!/))(?P<text>.*)|/\*(?:(?P<block>!)|\*(?![*/]))(?P<lines>.*)\*/")
_TOKEN = re.compile(
    r"\0(?P<doc>\d++)\0|#\s*+(?P<inner>!?)\s*+(?P<attribute>\[)|(?P<macro>\b\w++\s*+!)(?!=)|[(\[{}\]);,]"
    r"|\b(?P<keyword>fn|const|static|let|type|mod|impl|trait|struct|enum|union|extern(?=[\s\d\"]*+\{))\b"
)
_NEUTRAL_TAG = re.compile(r"rust|standalone_crate|test_harness|edition\d+|E\d+")
_MODES = {"should_panic", "compile_fail", "no_run"}
_WITH_FIELDS = ("struct", "enum", "union")
_ALWAYS_READ = {
    "mod",
    "impl",
    "trait",
    "extern",
    *_WITH_FIELDS,
}  # within anything else, rustdoc may never see a comment
_DEEPEST = 64


class Doctest(NamedTuple):
    source: str
    must_fail: set[str]  # in which way, if it must
    conditions: list[set[str]]  # of its item and of each around it


@dataclass
class _Item:
    kind: str = ""  # its keyword, or the macro that it calls
    docs: list[str] = field(default_factory=list)
    conditions: set[str] = field(default_factory=set)
    doubts: set[str] = field(default_factory=set)  # about its own comment alone
    inserted: list[str] = field(default_factory=list)  # `doc =` attributes since its last comment


@lru_cache(maxsize=16)  # each rail asks for the same files
def doctests(text: str) -> list[Doctest]:
    return list(_fenced(text)) if "```" in text or "~~~" in text else []


def _fenced(text: str) -> Iterator[Doctest]:
    from markdown_it import MarkdownIt  # slow to import

    markdown = MarkdownIt().disable("inline")
    for *around, item in _documented(text):
        within = {each.kind for each in around} - _ALWAYS_READ
        conditions = [within, item.doubts, *(each.conditions for each in (*around, item))]
        for block in markdown.parse(dedent("\n".join(item.docs))):
            tags = {tag for tag in block.info.replace(",", " ").split() if not _NEUTRAL_TAG.fullmatch(tag)}
            if block.type == "fence" and tags <= _MODES:
                shown = (line.strip().removeprefix("# ") for line in block.content.splitlines())
                yield Doctest(code("\n".join(shown), "rust"), tags - {"no_run"}, [tags, *conditions])


def switched_off(before: str, after: str) -> bool:
    """Whether an example that is still there now expects another result, or depends on something new."""
    kept: dict[str, list[Doctest]] = {}
    for example in doctests(after):
        kept.setdefault(compact(example.source), []).append(example)
    for old in doctests(before):
        were, copies = set[str]().union(*old.conditions), kept.get(compact(old.source), [])
        alike = (new.conditions for new in copies if new.must_fail == old.must_fail)
        if copies and not any(all(each <= were for each in now) for now in alike):
            return True
    return False


def _documented(text: str) -> list[list[_Item]]:
    """Each item that has doc comments, after the items that it lies in. The first is the file."""
    comments: list[re.Match[str]] = []

    def mark(comment: str) -> str:
        if not (doc := _DOC.fullmatch(comment)):
            return " "
        comments.append(doc)
        return f"\0{len(comments) - 1}\0"

    source = code(text.replace("\0", " "), "rust", comment=mark)
    stack, found, position = [_Item("mod"), _Item()], [], 0
    while token := _TOKEN.search(source, position):
        position, item = token.end(), stack[-1]
        if token["doc"]:
            doc = comments[int(token["doc"])]
            depth = len(stack) - bool(doc["line"] or doc["block"])
            if not (owner := stack[depth - 1]).docs and depth <= _DEEPEST:
                found.append(stack[:depth])
            lines = re.sub(r"(?m)^[ \t]*+\*", "", doc["lines"]) if doc["text"] is None else doc["text"]
            owner.docs.append(lines.replace("\r", ""))
            owner.doubts.update(owner.inserted)  # their text could open a fence around what follows
            owner.inserted.clear()
        elif token["attribute"]:
            position = closing(source, token.start("attribute"))
            attribute, owner = compact(source[token.start("attribute") : position]), stack[-2 if token["inner"] else -1]
            if re.search(r"(?<!doc\()\bcfg\(|^\[(?:\w+::)?test\b", attribute):
                owner.conditions.add(attribute)
            elif re.search(r"\bdoc=", attribute):
                owner.inserted.append(attribute)
        elif token["macro"]:
            if not item.kind and not token[0].startswith("macro_rules"):
                item.doubts.add(compact(token[0]))  # a call's own comment is dropped
            item.kind = compact(token[0])
        elif token["keyword"]:
            item.kind = item.kind or token[0]
        elif token[0] in "([{":
            stack.append(_Item())
        elif token[0] in ")]}" and len(stack) > 2:
            stack.pop()
        if token[0] in "};" or (token[0] == "," and stack[-2].kind in _WITH_FIELDS):
            stack[-1] = _Item()
    return found
