"""What a run fixes as it begins, and a resumed run reads back. It holds secrets, so it is not in the journal."""

import json
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from nightrail.core.errors import NightrailError
from nightrail.core.events import FORMAT
from nightrail.core.loop import Loop
from nightrail.engine.ignored_files import Baseline
from nightrail.workspace.files import replace_with
from nightrail.workspace.vault import Copy


class Pinned(Struct):
    env: dict[str, dict[str, str]]  # each agent's
    config_paths: list[str]
    excludes: bytes  # the ignore rules from outside the tree
    baseline: Baseline | None  # None if the run comes from another machine, whose ignored files are not these
    edits: dict[str, tuple[Copy | None, Copy | None]] = {}  # watched files that the run changed: from what, to what
    format: int = FORMAT

    def save(self, run_folder: Path) -> None:
        # The standard library's json, since a file's name need not be UTF-8.
        replace_with(run_folder / "pinned.json", json.dumps(msgspec.to_builtins(self)).encode())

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
