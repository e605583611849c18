"""What a run fixes as it begins, and a resumed run reads back. It holds secrets, so it is not in the journal."""

import json
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from nightrail.core.errors import NightrailError
from nightrail.core.events import FORMAT
from nightrail.core.loop import Loop
from nightrail.workspace.files import replace_with
from nightrail.workspace.vault import Manifest


class Pinned(Struct):
    env: dict[str, dict[str, str]]  # each agent's
    config_paths: list[str]
    excludes: bytes  # the ignore rules from outside the tree
    ignored: list[str]
    manifest: Manifest
    format: int = FORMAT

    def save(self, run_folder: Path) -> None:
        replace_with(
            run_folder / "pinned.json", json.dumps(msgspec.to_builtins(self)).encode()
        )  # names need not be UTF-8

    @classmethod
    def load(cls, run_folder: Path) -> "Pinned":
        path = run_folder / "pinned.json"
        try:
            return msgspec.convert(json.loads(path.read_bytes()), cls)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise NightrailError(
                f"{path} cannot be read ({error}), so this run cannot go on. Start a new one."
            ) from error


def with_env(loop: Loop, env: dict[str, dict[str, str]]) -> Loop:
    agents = {name: structs.replace(agent, env=env.get(name, {})) for name, agent in loop.agents.items()}
    return structs.replace(loop, agents=agents)


def redacted(loop: Loop) -> Loop:
    return with_env(loop, {name: dict.fromkeys(agent.env, "") for name, agent in loop.agents.items()})
