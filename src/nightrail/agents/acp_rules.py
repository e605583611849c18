"""Which of an ACP agent's requests for permission are granted."""

import os
from pathlib import Path

from nightrail.agents.cli import mapping, mappings, simple_commands
from nightrail.agents.lines import Event
from nightrail.core.loop import Preset

_LOOKING = ("read", "search", "think")
_EDITING = ("edit", "delete", "move")


def is_granted(tool: Event, *, preset: Preset | None, cwd: Path, checks: tuple[str, ...]) -> bool:
    """`tool` is a tool call as the protocol spells it. A review has no preset."""
    kind = tool.get("kind")
    if kind in _LOOKING or preset == "full":
        return True
    if preset is None or kind == "switch_mode":  # in another mode it may stop asking
        return False
    if kind in _EDITING:
        places = [Path(os.path.normpath(cwd / str(place))) for place in _places(tool) if place]
        return all(place.is_relative_to(cwd) for place in places) if places else preset == "standard"
    if preset == "standard":
        return True
    asked = simple_commands((_command(tool),))
    return kind == "execute" and bool(asked) and set(asked) <= set(simple_commands(checks))


def _places(tool: Event) -> list[object]:
    """`locations` is optional, so a diff or the tool's own input may be all that names the file."""
    given = mapping(tool.get("rawInput"))
    listed = mappings(tool.get("locations")) + mappings(tool.get("content"))
    return [
        *(each.get("path") for each in listed),
        *(given[key] for key in given if key.lower().endswith("path")),
    ]


def _command(tool: Event) -> str:
    """The protocol has no field for it. Agents put it in their input, or else in the title."""
    match mapping(tool.get("rawInput")).get("command"):
        case None:
            return str(tool.get("title") or "")
        case str(command) | [_, "-c" | "-lc", str(command)]:
            return command
    return ""
