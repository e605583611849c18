"""Any agent that speaks the Agent Client Protocol. Its `command` starts it."""

import os
import re
import shlex
from contextlib import suppress
from importlib.util import find_spec

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.cli import CliAdapter
from nightrail.agents.placeholders import placeholders
from nightrail.agents.registry import get_adapter
from nightrail.core.errors import Fault
from nightrail.core.extras import how_to_install
from nightrail.core.loop import Agent
from nightrail.workspace.places import find_program

# The programs, packages and bridges of the CLIs that have an adapter of their own.
_CLIS = {
    "antigravity": r"agy",
    "claude-code": r"claude(-\w+)?-acp",
    "codex": r"codex-acp",
    "copilot-cli": r"copilot",
    "gemini": r"gemini(-cli)?",
    "opencode": r"opencode(-ai)?",
}


class AcpAdapter:
    def call(self, request: Request, watch: Watch) -> Reply:
        if problem := _unusable(request.agent):
            return Reply(fault=Fault("config", problem))
        from nightrail.agents.acp_call import AcpCall  # most of a second

        cli = _known_cli(request.agent)
        return AcpCall(request, watch, cli.new_call(request, watch) if cli else None).run()

    def login_fault(self, agent: Agent) -> str | None:
        if problem := _unusable(agent):
            return problem
        # Only a bare name can be looked up. Anything else is for the shell to make sense of.
        program = next((word for word in _words(agent) if "=" not in word), "")
        is_name = re.fullmatch(r"\w[\w.-]*", program) and program not in ("cd", "exec", "export")
        if is_name and not find_program(program, {**os.environ, **agent.env}):
            return f"{program} is not installed. Install it, or correct the agent's `command`."
        return None


def _unusable(agent: Agent) -> str | None:
    if not find_spec("acp"):
        return f"the acp adapter needs a package. {how_to_install('acp')}"
    if not (agent.command or "").strip():
        return "an acp agent has nothing to start. Give it a `command`, such as `gemini --acp`."
    if placeholders(agent.command or "") - {"model"}:
        return "an acp agent gets its prompt through the protocol. Remove {prompt} or {prompt_file} from its `command`."
    return None


def _words(agent: Agent) -> list[str]:
    with suppress(ValueError):
        return shlex.split(agent.command or "")
    return []


def _known_cli(agent: Agent) -> CliAdapter | None:
    for word in _words(agent):
        for name, pattern in _CLIS.items():
            if re.fullmatch(rf"(.*/)?{pattern}(@[\w.-]+)?", word) and isinstance(cli := get_adapter(name), CliAdapter):
                return cli
    return None


ADAPTER = AcpAdapter()
