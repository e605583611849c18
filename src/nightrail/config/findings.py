"""What is wrong with a config, and how that is worded."""

import json
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from nightrail.core.errors import ConfigError

KeyPath = tuple[str | int, ...]
Level = Literal["error", "warning"]
UNREADABLE = "L000"  # the rule of whatever stops a file from loading


class Finding(Struct, frozen=True):
    rule: str
    level: Level
    message: str
    line: int | None = None
    file: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        level = "warning" if self.level == "warning" else ""
        rule = "" if self.rule == UNREADABLE else f" [{self.rule}]"
        return ": ".join(part for part in (place, level, self.message) if part) + rule


class InvalidConfig(ConfigError):
    """A config error that keeps its findings apart, for `lint --json`."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings)
        self.findings = findings

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def unreadable(message: str, line: int | None = None) -> InvalidConfig:
    return InvalidConfig([Finding(UNREADABLE, "error", message, line)])


def quoted(text: str) -> str:
    """The user's text, short and on one line."""
    return json.dumps(text if len(text) <= 80 else text[:77] + "...", ensure_ascii=False)


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")


def nearest(name: str, valid: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # a sound config does not pay for the import

    folded = {choice.lower(): choice for choice in valid}
    typed = name[:80].lower()
    close = get_close_matches(typed, folded, n=1) or [key for key in folded if typed and key.startswith(typed)]
    return folded[close[0]] if close else None


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else all of them."""
    choices = list(valid)
    if close := nearest(name, choices):
        return f"Did you mean {quoted(close)}?"
    if not choices:
        return "None is defined."
    return f"Use one of: {', '.join(choices[:25])}{', ...' if len(choices) > 25 else '.'}"
