"""Google's Antigravity CLI, 1.5 or later. Written from its documentation, and never run."""

import json
import re
from pathlib import Path

from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, mappings, tool_use
from nightrail.agents.cli_state import home, with_state
from nightrail.agents.error_text import error_kind
from nightrail.agents.lines import Event
from nightrail.agents.pricing import amount
from nightrail.agents.reply_text import printable
from nightrail.agents.tally import Counts, Tally
from nightrail.core.errors import Fault
from nightrail.core.loop import Preset
from nightrail.workspace.jail import Jail

_PRESETS: dict[Preset, list[str]] = {
    "safe": ["--mode", "accept-edits", "--sandbox"],
    "standard": [],
    "full": ["--dangerously-skip-permissions"],
}
_REVIEW = ["--mode", "plan", "--sandbox"]
_GUARDED = ("settings.json", "mcp_config.json*", "hooks.json*", "bin*", "agents/", "plugins/", "rules/", "skills/")


class AntigravityCall(JsonCall):
    name = "agy"
    adapter = "antigravity"
    install = "curl -fsSL https://antigravity.google/cli/install.sh | bash"
    login = "Run `agy` and log in, or set it up to use GEMINI_API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._model = request.agent.model
        self._tally = Tally()
        self._saw_denial = False

    def confine(self, jail: Jail) -> Jail:
        return with_state(jail, home(self.env) / ".gemini/antigravity-cli", _GUARDED)

    def argv(self) -> list[str]:
        # Not --disable-slash-commands, with which plan mode has no effect.
        argv = ["agy", "--input-format", "stream-json", "--output-format", "stream-json"]
        argv += [f"--add-dir={folder}" for folder in self.request.readable if folder.is_dir()]
        permissions = _REVIEW if self.request.read_only else _PRESETS[self.preset]
        return [*argv, *self.model_flags, *permissions, *self.raw_flags]

    def stdin(self) -> Path:
        """Plain text on stdin is not read, and an argument cannot hold a long prompt."""
        path = self.request.folder / "message"
        path.write_text(json.dumps({"event": "user", "message": {"content": printable(self.message())}}) + "\n")
        return path

    def take(self, event: Event) -> None:
        match event:
            case {"event": "init", "init": {"model": str(model)}}:
                self._model = model
            case {"event": "step_update", "step_update": dict(step)}:
                self._take_step(step)
            case {"event": "result", "result": dict(result)}:
                self._take_result(result)

    def _take_step(self, step: Event) -> None:
        tool = mapping(step.get("tool_info"))
        if step.get("step_type") == "agent_response":
            self.say(str(step.get("text_delta") or ""))
        elif step.get("step_type") == "tool" and step.get("state") == "ACTIVE":
            self.say_tool(step.get("tool_name"), tool.get("parameters"))
        error = mapping(tool.get("error") or step.get("error"))
        if re.search(r"(?i)permission check failed|permission denied for", str(error.get("message"))):
            self._saw_denial = True
            self.deny(tool_use(step.get("tool_name"), tool.get("parameters")))
        if step.get("state") != "ACTIVE":
            request = f"{step.get('conversation_id')} {step.get('step_index')}"
            self._tally.add(request, self._priced_as(), _counts(step.get("usage")))
            self.spend(self._tally.usage)

    def _take_result(self, result: Event) -> None:
        self._tally.reach({self._priced_as(): _counts(result.get("usage"))})
        self.spend(self._tally.usage)
        for denial in mappings(result.get("denied_actions")):
            if not self._saw_denial:  # a step may be refused and still be reported as done
                self.deny(str(denial.get("action")))
        if result.get("status") == "SUCCESS" and not result.get("finished_reason"):
            self.settle(str(result.get("response") or ""))
        else:
            message = str(result.get("error") or f"it ended as {result.get('status')}")
            self.suspect(self.fault(error_kind(message), message))

    def _priced_as(self) -> str | None:
        """Its names for models end in how hard they think."""
        return self._model and re.sub(r"-(low|medium|high|max)$", "", self._model)

    def unexplained(self, code: int) -> Fault:
        if code == 2:
            return self.fault("config", f"it refused its command line, which needs 1.5 or later. {self.stderr[:300]}")
        kind = error_kind(self.stderr[-500:]) if code not in (0, 126, 127) else "transient"
        return super().unexplained(code) if kind == "transient" else self.fault(kind, self.stderr[-500:])


def _counts(usage: object) -> Counts:
    """Its total is input and output alone, so cached tokens are taken to come on top. Output holds the thinking."""
    fresh, cached, received = (amount(mapping(usage).get(f"{key}_tokens")) for key in ("input", "cache_read", "output"))
    return Counts(fresh + cached, cached, received)


ADAPTER = CliAdapter(AntigravityCall)
