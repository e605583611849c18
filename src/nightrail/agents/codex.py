"""OpenAI's Codex CLI."""

import json
import re
import tomllib
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, succeeds
from nightrail.agents.cli_state import state_folder, with_state
from nightrail.agents.codex_rollouts import Rollouts
from nightrail.agents.error_text import status_kind
from nightrail.agents.lines import Event
from nightrail.agents.pricing import amount, metered
from nightrail.core.errors import Fault
from nightrail.core.loop import Agent
from nightrail.core.usage import Usage
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_SANDBOX_FLAGS = ("-s", "--sandbox", "--full-auto", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox")
_GUARDED = ("config.toml", "*.config.toml", ".env", "AGENTS.md", "AGENTS.override.md", "hooks.json")
_GUARDED_FOLDERS = ("agents/", "hooks/", "plugins/", "prompts/", "rules/", "skills/", "packages*")


class Session(NamedTuple):
    id: str
    counts: tuple[float, ...]  # the thread's so far


class CodexCall(JsonCall):
    name = "codex"
    adapter = "codex"
    install = "npm install -g @openai/codex"
    login = "Run `codex login` or set CODEX_API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._home = state_folder(self.env, "CODEX_HOME", ".codex")
        self._resumed = request.session if isinstance(request.session, Session) else None
        self._id = self._resumed.id if self._resumed else ""
        self._counts = self._resumed.counts if self._resumed else (0.0,) * len(_COUNTS)
        self._rollouts = Rollouts(self._home)
        self._text = ""

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        # `codex login status` knows nothing of keys in the environment, or of other providers.
        if _settings(state_folder(env, "CODEX_HOME", ".codex")).get("model_provider", "openai") != "openai":
            return True
        return bool(env.get("CODEX_API_KEY")) or succeeds(["codex", "login", "status"], env)

    def confine(self, jail: Jail) -> Jail:
        return with_state(jail, self._home, [*_GUARDED, *_GUARDED_FOLDERS])

    def argv(self) -> list[str]:
        writing = "danger-full-access" if self.preset == "full" else "workspace-write"
        mode = ["--sandbox", "read-only" if self.request.read_only else writing, "-c", 'approval_policy="never"']
        if self.raw_has(*_SANDBOX_FLAGS):
            mode = []  # codex refuses two
        mode += self._review_flags() if self.request.read_only else []
        resume = ["resume", self._resumed.id] if self._resumed else []
        flags = [*self.model_flags, *mode, *self.raw_flags]
        return ["codex", "exec", "--json", "--skip-git-repo-check", *flags, *resume, "-"]

    def _review_flags(self) -> list[str]:
        """Hooks, MCP tools and the commands that a rule allows all run outside codex's read-only sandbox."""
        names = (json.dumps(name, ensure_ascii=False) for name in mapping(_settings(self._home).get("mcp_servers")))
        servers = ",".join(f"{name}={{enabled=false}}" for name in names)
        settings = ("features.hooks=false", "features.apps=false", f"mcp_servers={{{servers}}}")
        return ["--ignore-rules", *(word for setting in settings for word in ("-c", setting))]

    def take(self, event: Event) -> None:
        self.limited = None
        match event:
            case {"type": "thread.started", "thread_id": str(id)}:
                self._id = id
                self.session = Session(id, self._counts)
            case {"type": "item.started" | "item.completed" as stage, "item": dict(item)}:
                self.failures = 0
                self._take_item(item, done=stage == "item.completed")
            case {"type": "error", "message": str(message)} if message.startswith("Reconnecting"):
                self._take_retry(message)
            case {"type": "turn.completed"}:
                self.poll()
                self._take_total(_counts(event.get("usage")))
                self.settle(self._text)
            case {"type": "turn.failed"}:
                self.settle(self._classify(str(mapping(event.get("error")).get("message"))))

    def _take_item(self, item: Event, done: bool) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)} if done:
                self._text = text
                self.say_line(text)
            case {"type": "file_change", "changes": list(changes)} if done:
                edit = "edit " + ", ".join(str(mapping(change).get("path")) for change in changes)
                self.say_tool(edit, None)
                if item.get("status") != "completed":
                    self.deny(edit)
            case {"type": "command_execution", "command": command} if done:
                if item.get("status") == "declined":
                    self.deny(f"run {command}")
            case {"type": "command_execution" | "mcp_tool_call" | "web_search" as kind} if not done:
                self.say_tool(item.get("tool") or ("run" if kind == "command_execution" else kind), item)

    def _take_retry(self, message: str) -> None:
        self.say_line(message)
        fault = self._classify(message.partition("(")[2].removesuffix(")") or message)
        # Where WebSockets fail, it falls back on HTTP after five tries.
        if fault.kind == "auth" or not re.search(r"(?i)\bwss?://|websocket", message):
            self.request_failed(fault)
        self.await_retry(fault)

    def _classify(self, message: str) -> Fault:
        """codex gives its errors as text alone."""
        if re.search(r"hit your usage limit", message):
            return self.fault("usage_limit", message, reset_time(message, datetime.now()))
        if status := re.search(r"\bstatus:? (\d{3})\b", message):
            return self.fault(status_kind(int(status[1])), message)
        if re.search(r"(?i)missing environment variable|(log|sign) in again|upgrade to plus", message):
            return self.fault("auth", message)
        if re.search(r"(?i)\bmodel\b.*(not found|not supported|does not exist)", message):
            return self.fault("config", message)
        return self.fault("rate_limit" if re.search(r"(?i)rate limit", message) else "transient", message)

    def poll(self) -> None:
        """Only the rollout files show usage call by call, or at all for a subagent or a turn that fails."""
        for record in self._rollouts.news(self._id):
            self._take_record(record)
        self.end_long_wait()

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        self.poll()

    def _take_record(self, record: Event) -> None:
        match record:
            case {"type": "token_usage_record", "payload": dict(call)}:
                model, counts = str(call.get("model") or self.request.agent.model), _counts(call.get("usage"))
                if call.get("thread_id", self._id) == self._id:
                    self._add(model, counts)
                else:  # a subagent's, which the turn's total leaves out
                    self.spend(self.usage + _usage(model, counts))
            case {"payload": {"type": "token_count", "rate_limits": {"credits": {"has_credits": True}} as limits}}:
                windows = [mapping(limits.get(name)) for name in ("primary", "secondary")]
                ends = [amount(w.get("resets_at")) for w in windows if amount(w.get("used_percent")) >= 100]
                if ends:
                    message = "the plan's usage is spent, and more would be paid from credits"
                    self.abandon(self.fault("usage_limit", message, max(ends) or None))
            case {"payload": {"type": "custom_tool_call_output", "output": str(output)}}:
                if output.startswith("patch rejected"):
                    self.deny(output)

    def _take_total(self, total: tuple[float, ...]) -> None:
        """Count what the rollout did not show. After a resume, the total is the whole thread's."""
        earlier = self._resumed.counts if self._resumed else _counts(None)
        missed = tuple(max(whole - seen, 0) for whole, seen in zip(total, self._counts, strict=True))
        only_this_process = self._counts == earlier and sum(total) <= sum(earlier)
        self._add(self.request.agent.model, total if only_this_process else missed)

    def _add(self, model: str | None, counts: tuple[float, ...]) -> None:
        self._counts = tuple(old + new for old, new in zip(self._counts, counts, strict=True))
        self.session = Session(self._id, self._counts) if self._id else None
        self.spend(self.usage + _usage(model, counts))


def _settings(home: Path) -> Event:
    with suppress(OSError, ValueError):
        return tomllib.loads((home / "config.toml").read_text(encoding="utf-8-sig"))
    return {}


def _counts(usage: object) -> tuple[float, ...]:
    return tuple(amount(mapping(usage).get(key)) for key in _COUNTS)


def _usage(model: str | None, counts: tuple[float, ...]) -> Usage:
    sent, cached, written, output = counts
    return metered(model, input=sent, cached=cached, cache_written=written, output=output)


def reset_time(message: str, now: datetime) -> float | None:
    """When "try again at 2:09 PM" or "at Jan 3rd, 2027 2:09 PM" is, in local time. It omits the seconds."""
    found = re.search(r"(?i)try again at (?:(\w{3} \d+)\w\w,( \d{4}) )?(\d+:\d\d [AP]M)", message)
    if not found:
        return None
    day = found[1] + found[2] if found[1] else f"{now:%b %d %Y}"
    try:
        return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp() + 60
    except ValueError:
        return None


ADAPTER = CliAdapter(CodexCall)
