"""The ledger's format: one JSON object a line, each sealed with a hash that covers the line before."""

import codecs
import hashlib
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct, structs

from nightrail.journal.encoding import encode

FORMAT = 1
NO_HASH = "0" * 64
_SEALED = re.compile(rb'(\{.*),"hash":"([0-9a-f]{64})"\}', re.DOTALL)


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    format: int
    seq: int = 0  # from 1; sealing sets this, `prev` and `hash`
    ts: int  # epoch milliseconds
    kind: Literal["verdict", "run", "round", "night"]  # a node's verdict, or how one of the others ended
    run_id: str
    event: int  # the `seq` of its event in that run's journal
    status: str
    evidence: str = ""
    tree: str | None = None
    item: str | None = None
    commit: str | None = None
    iteration: int | None = None
    node: str | None = None
    role: str | None = None
    command: str | None = None
    agent: str | None = None
    adapter: str | None = None
    model: str | None = None
    score: float | None = None
    gaps: tuple[str, ...] = ()
    cached: bool = False
    prev: str = ""
    hash: str = ""


class Break(Struct, frozen=True):
    entry: int  # which is also its line
    reason: str

    def __str__(self) -> str:
        return f"entry {self.entry} is bad: {self.reason}"


class Chain(NamedTuple):
    entries: list[Entry]  # those before the break
    broken: Break | None = None

    @property
    def head(self) -> str:
        return self.entries[-1].hash if self.entries else NO_HASH


class _Header(Struct):
    format: int | None = None


def read_chain(content: bytes) -> Chain:
    chain = Chain([])
    for number, line in enumerate(_lines(content), 1):
        found = _entry(line, number, chain.head)
        if isinstance(found, str):
            return chain._replace(broken=Break(number, found))
        chain.entries.append(found)
    return chain


def extended(content: bytes, chain: Chain, entries: Iterable[Entry]) -> bytes:
    """A whole ledger, given with its chain, and these entries after it."""
    lines, head = _lines(content), chain.head
    for entry in entries:
        body = encode(structs.replace(entry, seq=len(lines) + 1, prev=head)).removesuffix(b"}")
        head = hashlib.sha256(body).hexdigest()
        lines.append(b'%s,"hash":"%s"}' % (body, head.encode()))
    return b"".join(line + b"\n" for line in lines)


def _lines(content: bytes) -> list[bytes]:
    """Git and editors may change the line endings, and add a mark at the start."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    return content.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()


def _entry(line: bytes, number: int, head: str) -> Entry | str:
    """The entry, or what is wrong with it."""
    try:
        version = msgspec.json.decode(line, type=_Header).format
        if version is None:
            return "it has no `format`, so another tool wrote it (looprail's ledgers are not read)"
        if version != FORMAT:
            return f"it is in format {version}, and this nightrail reads {FORMAT}"
        entry = msgspec.json.decode(line, type=Entry)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return f"it cannot be read ({error})"
    sealed = _SEALED.fullmatch(line)
    if not sealed or hashlib.sha256(sealed[1]).hexdigest() != entry.hash:
        return "it does not match its hash, so it was changed"
    if (entry.seq, entry.prev) != (number, head):
        return "it does not follow the entry before it, so one was removed, added, moved or rewritten"
    return entry
