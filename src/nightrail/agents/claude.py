"""Claude Code."""

import os
import re
from typing import NamedTuple

from nightrail.agents.base import Request, Watch
from nightrail.agents.claude_meter import ClaudeMeter
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, mappings, simple_commands, succeeds, tool_use
from nightrail.agents.cli_state import state_folder, with_state
from nightrail.agents.error_text import status_kind
from nightrail.agents.lines import Event
from nightrail.agents.pricing import amount
from nightrail.agents.reply_text import bounded
from nightrail.core.errors import Fault, FaultKind
from nightrail.core.loop import Agent
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

LONGEST_WAIT_MS = 30_000
_ERRORS: dict[str, FaultKind] = {
    "authentication_failed": "auth",
    "billing_error": "auth",
    "model_not_found": "config",
    "rate_limit": "rate_limit",
}
_EVERY_TOOL = ("Bash", "Edit", "Write", "NotebookEdit", "Read", "WebFetch", "WebSearch")
# A hook can write, speak to the model, and run a script that the worker has changed.
_NO_HOOKS = '{"disableAllHooks": true}'
_GUARDED = ("settings.json", "settings.local.json", "CLAUDE.md", "*.sh", "*.py", "*.js", "local*")
_GUARDED_FOLDERS = ("agents/", "commands/", "hooks/", "output-styles/", "plugins/", "rules/", "skills/")


class Session(NamedTuple):
    id: str
    total: Usage


class ClaudeCall(JsonCall):
    name = "claude"
    adapter = "claude-code"
    install = "npm install -g @anthropic-ai/claude-code"
    login = "Run `claude auth login` or set ANTHROPIC_API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        # Its memory would carry a worker's words to the reviewer.
        self.env.setdefault("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1")
        self._resumed = request.session if isinstance(request.session, Session) else None
        self._meter = ClaudeMeter(self._resumed.total if self._resumed else NO_USAGE)
        self._id = self._resumed.id if self._resumed else ""
        self._message = ""  # the id of the main conversation's latest call
        self._text = ""  # of that call
        self._streamed = False
        self._final = False  # whether that call ended the turn
        self._error = ""
        self._window: Event | None = None  # a usage window that has closed

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        return succeeds(["claude", "auth", "status"], env)

    def confine(self, jail: Jail) -> Jail:
        moved = [".claude.json"] if self.env.get("CLAUDE_CONFIG_DIR") else []  # it lists the MCP servers
        folder = state_folder(self.env, "CLAUDE_CONFIG_DIR", ".claude")
        return with_state(jail, folder, [*_GUARDED, *_GUARDED_FOLDERS, *moved])

    def argv(self) -> list[str]:
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]
        if self.request.budget_usd is not None:
            argv += ["--max-budget-usd", f"{max(self.request.budget_usd, 1e-6):.6f}"]
        if self._resumed:
            argv += ["--resume", self._resumed.id]
        return [*argv, *self.model_flags, *self._permission_flags(), *self.raw_flags]

    def _permission_flags(self) -> list[str]:
        allowed = [f"Read(/{folder}/**)" for folder in self.request.readable]
        if self.request.read_only:
            mode = ["dontAsk", "--tools", "Read,Grep,Glob", "--strict-mcp-config", "--settings", _NO_HOOKS]
        elif self.preset != "full":
            mode = ["acceptEdits" if self.preset == "safe" else "auto"]
            commands = [re.sub(r"[\\()]", r"\\\g<0>", command) for command in simple_commands(self.request.checks)]
            allowed += ["Edit(./**)", *(f"Bash({command}{more})" for command in commands for more in ("", " *"))]
        elif os.getuid() == 0:  # claude refuses root the flag below
            mode, allowed = ["acceptEdits"], list(_EVERY_TOOL)
        else:
            return ["--dangerously-skip-permissions"]
        return ["--permission-mode", *mode, *(["--allowedTools", *allowed] if allowed else [])]

    def take(self, event: Event) -> None:
        main = not event.get("parent_tool_use_id")
        match event:
            case {"type": "stream_event", "event": dict(part)}:
                self._take_part(part, str(event.get("api_message_id") or self._message), main)
            case {"type": "assistant", "error": str(error)}:
                self._error = error if main else self._error
            case {"type": "assistant", "message": {"id": str(id), "content": list(blocks)} as message}:
                self._begin(id, message, main)
                self._take_blocks(blocks, main)
                if not main:  # a subagent's calls are not streamed
                    self.spend(self._meter.total)
            case {"type": "system", "subtype": "api_retry"}:
                self._take_retry(event)
            case {"type": "rate_limit_event", "rate_limit_info": dict(window)}:
                self._window = window if window.get("status") == "rejected" else None
                if window.get("isUsingOverage"):
                    self.abandon(self._closed(window, "the plan's usage is spent, and more would be paid overage"))
            case {"type": "result"}:
                self._take_result(event)
        if isinstance(event.get("session_id"), str):
            self._id = event["session_id"]
        self.session = Session(self._id, self._meter.session_total) if self._id else None

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        self.spend(self._meter.total)

    def _begin(self, id: str, message: Event, main: bool) -> None:
        self.failures = 0
        self._meter.call(id, str(message.get("model")), message.get("usage"))
        if id != self._message:
            self.settle(None)  # a background task can wake it after a result
        if main and id != self._message:
            self._message, self._text, self._streamed, self._final, self._error = id, "", False, False, ""
            self.say_line("")

    def _take_part(self, part: Event, message_id: str, main: bool) -> None:
        match part:
            case {"type": "message_start", "message": {"id": str(id)} as message}:
                self._begin(id, message, main)
            case {"delta": {"type": "text_delta", "text": str(text)}} if main:
                self._streamed = True
                self.say(text)
            case {"type": "message_delta"}:
                self._final = mapping(part.get("delta")).get("stop_reason") == "end_turn" if main else self._final
                self._meter.call(message_id, None, part.get("usage"))
                self.spend(self._meter.total)

    def _take_blocks(self, blocks: list[object], main: bool) -> None:
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)} if main:
                    self._text = bounded(f"{self._text}\n{text}")
                    self.say_line("" if self._streamed else text)
                case {"type": "tool_use", "name": name, "input": arguments}:
                    self.say_tool(name, arguments)

    def _take_retry(self, event: Event) -> None:
        status, error = event.get("error_status"), str(event.get("error"))
        fault = self.fault(_ERRORS.get(error) or status_kind(status), f"the request failed ({status}, {error})")
        self.say_line(fault.message)
        self.request_failed(fault)
        if amount(event.get("retry_delay_ms")) > LONGEST_WAIT_MS:
            self.abandon(fault)

    def _take_result(self, event: Event) -> None:
        self._meter.result(event)
        self.spend(self._meter.total)
        for denial in mappings(event.get("permission_denials")):
            self.deny(tool_use(denial.get("tool_name"), denial.get("tool_input")))
        subtype, text = event.get("subtype"), str(event.get("result") or "")
        if not event.get("is_error") and subtype == "success" and not self._error:
            self.settle(text)
        elif subtype == "success":
            kind = _ERRORS.get(self._error) or status_kind(event.get("api_error_status"))
            self.settle(self._closed(self._window, text) if self._window else self.fault(kind, text))
        elif self._text and (self._final or event.get("stop_reason") == "end_turn"):
            self.settle(self._text)  # the answer was complete when the cap or the signal came
        elif subtype == "error_max_budget_usd":
            self.settle(Fault("budget", "claude reached its share of the budget"))
        else:
            self.suspect(self.fault("transient", f"{subtype}: {event.get('errors') or text}"))

    def _closed(self, window: Event, message: str) -> Fault:
        return self.fault("usage_limit", message, amount(window.get("resetsAt")) or None)


ADAPTER = CliAdapter(ClaudeCall)
