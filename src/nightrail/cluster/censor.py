"""Keeping this machine's secrets and ignored files out of what it sends.

Prose is sent with them blanked. Work that holds one is not sent at all. What the project has committed is no secret
here, since it travels as code.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from nightrail.cluster import packs
from nightrail.core.errors import NightrailError
from nightrail.core.events import AnyEvent
from nightrail.core.interlocks import searchable
from nightrail.engine.workshop import Workshop
from nightrail.journal.encoding import encode
from nightrail.workspace.files import files_at
from nightrail.workspace.furniture import DEPENDENCIES

BLANK = "[withheld]"
SHORTEST = 8
MOST_FILE_BYTES, MOST_FILES = 100_000, 200  # of the carried files whose lines are blanked
PROSE = {"reply", "evidence", "gaps", "gap", "message", "reason", "text", "question", "note", "void", "briefing"}
SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|DSN|(^|_)PAT($|_)", re.IGNORECASE)
ASSIGNMENT = re.compile(r"""(?m)^\W*(?:export\s+)?([\w.-]+)["']?\s*[=:]\s*(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))""")
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# The CLIs keep their logins in files that nightrail does not read.
LOGIN = re.compile(r"\b(?:sk-|gh[pousr]_|github_pat_|ya29\.|AIza|eyJ[\w-]{8,200}\.eyJ)[\w.-]{20,}")


class Leak(NightrailError):
    """What was to be sent holds a secret."""


class Censor:
    def __init__(self, workshop: Workshop, committed: str) -> None:
        """`committed` is the tree of a commit."""
        self._git, self._committed = workshop.store.git, committed
        self._public: dict[str, bool] = {}
        self._secrets: dict[str, str] = {}  # and where each is from
        self._files: dict[bytes, str] = {}
        private: set[str] = set()
        for name, value in os.environ.items():
            self._learn(name, value, f"the variable {name}")
        for agent in workshop.loop.agents.values():
            private.update(agent.env.values())
            for name, value in agent.env.items():
                self._learn(name, value, f"an agent's {name}")
        for path, content in _carried(workshop):
            text = searchable(content)
            self._files[content] = path
            private.update(line.strip() for line in text.splitlines())
            for name, *values in ASSIGNMENT.findall(text):
                private.add(value := "".join(values))
                self._learn(name, value, f"{name} of {path}")
        private.update(self._secrets)
        self._private = sorted((each for each in private if len(each) >= SHORTEST), key=len, reverse=True)

    def _learn(self, name: str, value: str, source: str) -> None:
        named = [value] if SECRET_NAME.search(name) and not value.startswith("/") else []
        for each in (*named, *URL_PASSWORD.findall(value)):
            if len(each) >= SHORTEST and not (each.isalpha() and len(each) < 2 * SHORTEST):  # "postgres" is a word too
                self._secrets[each] = source

    def is_public(self, value: str) -> bool:
        """Whether the commit holds each of its lines."""
        if value not in self._public:
            search = ("grep", "-lF", "-f", "-", self._committed)
            lines = filter(None, os.fsencode(value).splitlines())
            self._public[value] = all(self._git.run(*search, stdin=line, ok=(0, 1)) for line in lines)
        return self._public[value]

    def may_send(self, name: str, value: str) -> bool:
        """Of an agent's `env`. A login is each worker's own, even one that is committed."""
        return not (SECRET_NAME.search(name) or URL_PASSWORD.search(value)) and self.is_public(value)

    def blanked(self, text: str) -> str:
        for value in self._private:
            if value in text and (value in self._secrets or not self.is_public(value)):
                text = text.replace(value, BLANK)
        return LOGIN.sub(BLANK, text).encode(errors="replace").decode()

    def journal(self, events: Iterable[AnyEvent]) -> bytes:
        lines = b"".join(encode(self._walk(msgspec.to_builtins(event), False)) + b"\n" for event in events)
        self._refuse(lines, "its journal")
        return lines

    def _walk(self, value: Any, is_prose: bool) -> Any:
        if isinstance(value, dict):  # the keys of a loop are names, which may be any word
            return {key: each if key == "loop" else self._walk(each, key in PROSE) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(each, is_prose) for each in value]
        return self.blanked(value) if is_prose and isinstance(value, str) else value

    def snapshots(self, wanted: Iterable[str], had: Iterable[str]) -> bytes:
        objects = packs.missing(self._git, wanted, had)
        for content in packs.contents(self._git, objects) if objects else ():
            if len(content) >= SHORTEST and content in self._files and not self.is_public(os.fsdecode(content)):
                raise Leak(f"the work holds a copy of the ignored file {self._files[content]}, so it was not sent")
            self._refuse(content, "the work")
        return packs.pack(self._git, objects)

    def _refuse(self, content: bytes, what: str) -> None:
        for value, source in self._secrets.items():
            if os.fsencode(value) in content and not self.is_public(value):
                raise Leak(f"{what} holds the value of {source}, so it was not sent")


def _carried(workshop: Workshop) -> Iterator[tuple[str, bytes]]:
    root, carried = workshop.store.root, workshop.supplies.copied
    paths = [path for entry in carried if not re.search(DEPENDENCIES, entry) for path in files_at(root, entry)]
    for path in sorted(paths, key=lambda path: path.count("/"))[:MOST_FILES]:
        if (root / path).is_file() and (root / path).stat().st_size <= MOST_FILE_BYTES:
            yield path, (root / path).read_bytes()
