"""The home that gemini gets for one call.

gemini keeps a memory for each project beside its sessions, and the next call would read what a worker left there.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from nightrail.agents.cli import mapping
from nightrail.agents.cli_state import mirror, state_folder
from nightrail.agents.lines import Event
from nightrail.agents.records import Records
from nightrail.agents.side_files import commented_object
from nightrail.config.files import text_of

_PRIVATE = ("tmp", "history", "projects.json*", "*.lock")


def users_home(env: Mapping[str, str]) -> Path:
    """The folder that holds the user's `.gemini`."""
    return state_folder(env, "GEMINI_CLI_HOME", ".")


def settings_in(folder: Path) -> Event:
    return commented_object(text_of(folder / "settings.json"))


def furnish(own_home: Path, users: Path, sessions: Path, *, reviewing: bool) -> None:
    folder = own_home / ".gemini"
    mirror(users / ".gemini", folder, copied=["*.json", "installation_id"], left_out=_PRIVATE)
    for name in (".agents", ".env"):
        (own_home / name).symlink_to(users / name)
    with suppress(FileExistsError):
        sessions.mkdir()
    (folder / "tmp").symlink_to(sessions)
    if reviewing:  # A project's .env, which a worker can write, may name another system prompt or another server.
        settings = settings_in(folder)
        settings["advanced"] = {**mapping(settings.get("advanced")), "ignoreLocalEnv": True}
        (folder / "settings.json").unlink(missing_ok=True)
        (folder / "settings.json").write_text(json.dumps(settings))


class Chats:
    """The records of a call's session, and of its subagents' sessions."""

    def __init__(self, sessions: Path) -> None:
        self._sessions = sessions
        self._files: dict[Path, Records] = {}

    def news(self) -> Iterator[Event]:
        with suppress(OSError):
            for path in (*self._sessions.glob("*/chats/*.jsonl"), *self._sessions.glob("*/chats/*/*.jsonl")):
                self._files.setdefault(path, Records(path))
        for records in self._files.values():
            yield from records.news()
