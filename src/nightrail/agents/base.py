"""The seam between the engine and a coding agent."""

from pathlib import Path
from typing import Protocol

from msgspec import Struct, field

from nightrail.core.errors import Fault
from nightrail.core.loop import Agent
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.workspace.jail import Jail


class Reply(Struct, frozen=True, kw_only=True):
    text: str = ""  # empty when there is a fault
    usage: Usage = NO_USAGE  # of this call alone, failed or not
    fault: Fault | None = None
    denied: tuple[str, ...] = ()  # edits and commands that the tool refused to make
    session: object = None  # whatever the adapter needs to go on from here


class Request(Struct, frozen=True, kw_only=True):
    agent: Agent
    prompt: str
    cwd: Path
    folder: Path  # empty, private to this call, and writable by the agent
    read_only: bool = False
    env: dict[str, str] = field(default_factory=dict)  # the NIGHTRAIL_* variables that describe the node
    budget_usd: float | None = None
    timeout: float | None = None  # seconds
    session: object = None  # from the reply of a call that reached its budget
    readable: tuple[Path, ...] = ()  # folders outside `cwd` that the prompt may name
    checks: tuple[str, ...] = ()  # the loop's check commands, which a writer should be able to run
    jail: Jail | None = None
    env_file_changed: bool = False  # the work has changed the project's `.env`, which some CLIs obey


class Watch(Protocol):
    """How a call reports while it runs, and learns that it must stop."""

    def output(self, text: str) -> None:
        """More of what the agent says and does, for people to read."""

    def spent(self, usage: Usage) -> None:
        """All that this call has used so far."""

    def stopped(self) -> bool:
        """True once the call must end, with a `stopped` fault. Ask several times a second."""


class Adapter(Protocol):
    def call(self, request: Request, watch: Watch) -> Reply:
        """Make one attempt. The engine does the retries, and turns an exception into a fault."""
