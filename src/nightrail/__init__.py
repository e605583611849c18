"""Leave coding agents working overnight, and trust what is there in the morning.

The SDK's names are loaded as they are first used, so that the command line does not pay for them.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False  # importing `typing` for this alone would cost every command

if TYPE_CHECKING:
    from nightrail.agents.base import Adapter, Reply, Request, Watch
    from nightrail.agents.mock import MockAdapter
    from nightrail.config.lint import lint
    from nightrail.config.load import load
    from nightrail.core import events
    from nightrail.core.errors import ConfigError, Fault, NightrailError
    from nightrail.core.loop import (
        Agent,
        Check,
        Loop,
        Node,
        Permissions,
        Rails,
        Sandbox,
        Scope,
        Tally,
        VerdictRule,
        Workspace,
    )
    from nightrail.core.usage import Usage
    from nightrail.engine.context import Approval, Stop
    from nightrail.journal.result import Result
    from nightrail.sdk.backlog import add, items, work
    from nightrail.sdk.blocking import replay, resume, run, status, undo
    from nightrail.sdk.comparison import bench
    from nightrail.sdk.concurrent import areplay, aresume, arun, astream, awork, stream
    from nightrail.sdk.evidence import verify
    from nightrail.sdk.mixes import route

__all__ = [
    "Adapter",
    "Agent",
    "Approval",
    "Check",
    "ConfigError",
    "Fault",
    "Loop",
    "MockAdapter",
    "NightrailError",
    "Node",
    "Permissions",
    "Rails",
    "Reply",
    "Request",
    "Result",
    "Sandbox",
    "Scope",
    "Stop",
    "Tally",
    "Usage",
    "VerdictRule",
    "Watch",
    "Workspace",
    "add",
    "areplay",
    "aresume",
    "arun",
    "astream",
    "awork",
    "bench",
    "events",
    "items",
    "lint",
    "load",
    "replay",
    "resume",
    "route",
    "run",
    "status",
    "stream",
    "undo",
    "verify",
    "work",
]  # fmt: skip

# Cheapest first: a name comes from the first of these that has it.
_MODULES = (
    "core.errors", "core.usage", "core.loop", "config.load", "config.lint", "agents.base", "agents.mock",
    "journal.result", "sdk.backlog", "engine.context", "sdk.blocking", "sdk.concurrent", "sdk.evidence",
    "sdk.comparison", "sdk.mixes",
)  # fmt: skip


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "events":
        return import_module("nightrail.core.events")
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"nightrail.{module}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module 'nightrail' has no attribute {name!r}")
