"""The work, as the rails that read file contents see it."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct


class Change(Struct, frozen=True):
    path: str  # from the project root, "/"-separated; may start with "../" in a monorepo
    kind: Literal["added", "modified", "deleted"]


# A file's content in one tree; None if absent.
Read = Callable[[str], bytes | None]


def read_text(read: Read, path: str) -> str:
    """A file as text, with no BOM and no CRLF. An absent file is empty."""
    return (read(path) or b"").decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
