"""Adapters by name. Nothing is imported until it is used, because every command loads this file."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from nightrail.core.errors import NightrailError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from nightrail.agents.base import Adapter
    from nightrail.core.loop import Loop

BUILT_IN = {
    "acp": "acp",
    "aider": "aider",
    "antigravity": "antigravity",
    "claude-code": "claude",
    "codex": "codex",
    "copilot-cli": "copilot",
    "gemini": "gemini",
    "mock": "mock",
    "ollama": "ollama",
    "opencode": "opencode",
    "shell": "shell",
}


def adapter_names(loop: "Loop") -> set[str]:
    """The built-in names, and the installed ones too if the loop needs any."""
    names = set(BUILT_IN)
    if any(agent.adapter not in names for agent in loop.agents.values()):
        names |= _installed().names
    return names


def get_adapter(name: str) -> "Adapter":
    if name in BUILT_IN:
        return cast("Adapter", import_module(f"nightrail.agents.{BUILT_IN[name]}").ADAPTER)
    installed = _installed()
    if name not in installed.names:
        known = ", ".join(sorted({*BUILT_IN, *installed.names}))
        raise NightrailError(f'unknown adapter "{name}". Install the package that provides it, or use one of: {known}')
    entry = installed[name]
    try:
        return cast("Adapter", entry.load()())
    except Exception as error:
        raise NightrailError(
            f'adapter "{name}" ({entry.value}) did not load: {error}. Reinstall its package'
        ) from error


def _installed() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group="nightrail.adapters")
