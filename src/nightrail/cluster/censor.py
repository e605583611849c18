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
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.events import AnyEvent
from nightrail.core.interlocks import searchable
from nightrail.core.loop import Loop
from nightrail.core.secrets import PROVIDERS_TOKEN, SHORTEST, TOKEN_LIKE, looks_random, secrets_in
from nightrail.journal.encoding import encode
from nightrail.workspace.files import files_at
from nightrail.workspace.folder import list_ignored
from nightrail.workspace.furniture import DEPENDENCIES, carried_by
from nightrail.workspace.git import joined, split
from nightrail.workspace.store import Store

BLANK = "[withheld]"
MOST_FILE_BYTES, MOST_FILES = 100_000, 200  # of the carried files whose lines are blanked
PROSE = {"reply", "evidence", "gaps", "gap", "message", "reason", "text", "question", "note", "void", "briefing"}
ASSIGNMENT = re.compile(r"""(?m)^\W*(?:export\s+)?([\w.-]+)["']?\s*[=:]\s*(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))""")


class Leak(NightrailError):
    """What was to be sent holds a secret."""


class Censor:
    def __init__(self, store: Store, loop: Loop, committed: str, earlier: "Censor | None" = None) -> None:
        """`committed` is the tree of a commit. What an `earlier` one knew holds: a worktree may have old copies."""
        self._git = store.git
        self._committed: str = committed
        self._public: dict[str, bool] = earlier._public if earlier and earlier._committed == committed else {}
        self._secrets: dict[str, str] = dict(earlier._secrets) if earlier else {}  # and where each is from
        self._files: dict[bytes, str] = dict(earlier._files) if earlier else {}
        self._root, self._unread = store.root, dict[int, list[str]]()  # the other carried files, by size
        private: set[str] = set(earlier._private if earlier else ())
        for name, value in os.environ.items():
            self._learn(name, value, f"the variable {name}")
        for agent in loop.agents.values():
            private.update(agent.env.values())
            for name, value in agent.env.items():
                self._learn(name, value, f"an agent's {name}")
        for number, (path, size) in enumerate(_carried(store, loop)):
            if number >= MOST_FILES or size > MOST_FILE_BYTES:
                self._unread.setdefault(size, []).append(path)
                continue
            text = searchable(content := (store.root / path).read_bytes())
            self._files[content] = path
            private.update(line.strip() for line in text.splitlines())
            for name, *values in ASSIGNMENT.findall(text):
                private.add(value := "".join(values))
                self._learn("SECRET" if looks_random(value) else name, value, f"{name} of {path}")
        private.update(self._secrets)
        self._private: list[str] = sorted((each for each in private if len(each) >= SHORTEST), key=len, reverse=True)

    def _learn(self, name: str, value: str, source: str) -> None:
        self._secrets |= dict.fromkeys(secrets_in(name, value), source)

    def is_public(self, value: str) -> bool:
        """Whether the commit holds each of its lines."""
        if value not in self._public:
            search = ("grep", "-lF", "-f", "-", self._committed)
            lines = filter(None, os.fsencode(value).splitlines())
            self._public[value] = all(self._git.run(*search, stdin=line, ok=(0, 1)) for line in lines)
        return self._public[value]

    def without_secrets(self, text: str) -> str:
        """For text whose meaning matters: only credentials are blanked."""
        found = [*filter(text.__contains__, self._secrets), *secrets_in("", text), *PROVIDERS_TOKEN.findall(text)]
        for value in sorted(found, key=len, reverse=True):
            text = text if self.is_public(value) else text.replace(value, BLANK)
        return text

    def blanked(self, text: str) -> str:
        """For output, which may also quote ignored files."""
        for value in self._private:
            if value in text and (value in self._secrets or not self.is_public(value)):
                text = text.replace(value, BLANK)
        return TOKEN_LIKE.sub(BLANK, self.without_secrets(text)).encode(errors="replace").decode()

    def journal(self, events: Iterable[AnyEvent]) -> bytes:
        return b"".join(encode(self._walk(msgspec.to_builtins(event), False)) + b"\n" for event in events)

    def _walk(self, value: Any, is_prose: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._walk(each, key in PROSE) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(each, is_prose) for each in value]
        if isinstance(value, str):
            return self.blanked(value) if is_prose else self.without_secrets(value)
        return value

    def refuse_in_config(self, config: bytes) -> None:
        if self.without_secrets(text := config.decode()) != text:
            raise ConfigError(
                "the config holds a credential that is not committed, such as a URL with a password, so it was not "
                "sent. Have it read a variable instead"
            )

    def snapshots(self, wanted: Iterable[str], had: Iterable[str]) -> bytes:
        objects = packs.missing(self._git, wanted, had)
        for content in packs.contents(self._git, objects) if objects else ():
            if (path := self._original(content)) and not self.is_public(os.fsdecode(content)):
                raise Leak(f"the work holds a copy of the ignored file {path}, so it was not sent")
            self._refuse(content)
        return packs.pack(self._git, objects)

    def _original(self, content: bytes) -> str | None:
        if len(content) < SHORTEST:
            return None
        alike = (path for path in self._unread.get(len(content), ()) if (self._root / path).is_file())
        return self._files.get(content) or next(
            (each for each in alike if (self._root / each).read_bytes() == content), None
        )

    def _refuse(self, content: bytes) -> None:
        for value, source in self._secrets.items():
            if os.fsencode(value) in content and not self.is_public(value):
                raise Leak(f"the work holds the value of {source}, so it was not sent")
        for token in PROVIDERS_TOKEN.findall(content.decode("latin-1")):
            if not self.is_public(token):
                raise Leak(f'the work holds what looks like a login ("{token[:7]}..."), so it was not sent')


def _carried(store: Store, loop: Loop) -> Iterator[tuple[str, int]]:
    """With their sizes, nearest the top first."""
    assert store.repository
    root, carried = store.root, carried_by(loop.workspace, store.root, list_ignored(store.repository.git, store))
    paths = [path for entry in carried if not re.search(DEPENDENCIES, entry) for path in files_at(root, entry)]
    for path in sorted(paths, key=lambda path: path.count("/")):
        if (root / path).is_file():
            yield path, (root / path).stat().st_size


def refuse_filtered(store: Store, committed: str, checked_out: str) -> None:
    """Workers are sent a checkout, in which a filter such as git-crypt's has decrypted what the commit keeps secret."""
    assert store.repository
    if committed == checked_out:
        return
    paths = joined(store.differing_from_commit(committed, checked_out))
    fields = split(store.repository.git.run("check-attr", "-z", "--stdin", "filter", stdin=paths))
    for path, name in zip(fields[::3], fields[2::3], strict=True):
        if name not in ("lfs", "unspecified", "unset", "set"):
            raise ConfigError(
                f'git\'s filter "{name}" changes {path} as it is checked out, and may decrypt it, so the project is '
                "not sent to workers. Leave out --temporal"
            )
