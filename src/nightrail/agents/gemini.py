"""Google's Gemini CLI."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, simple_commands, tool_use
from nightrail.agents.cli_state import thrown_away
from nightrail.agents.error_text import error_kind
from nightrail.agents.gemini_home import Chats, furnish, settings_in, users_home
from nightrail.agents.lines import Event, Lines
from nightrail.agents.pricing import amount
from nightrail.agents.reply_text import ReplyText
from nightrail.agents.tally import Counts, Tally
from nightrail.core.errors import Fault, FaultKind
from nightrail.core.loop import Agent
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

_KEYS = ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC")
# With no terminal it may enter plan mode and leave it unasked, and is then allowed everything.
_MODE_TOOLS = ["enter_plan_mode", "exit_plan_mode"]
_NOT_FOR_REVIEWS = ["write_file", "replace", "run_shell_command", "web_fetch", "activate_skill", "invoke_agent"]
_REFUSALS = ("policy_violation", "tool_not_registered", "path_not_in_workspace")
_EXITS: dict[int, FaultKind] = {41: "auth", 42: "config", 44: "config", 52: "config", 55: "config"}
_STATUS_OF_EXIT = {status % 256: status for status in (401, 402, 403, 404, 429)}
_MENTION = re.compile(r"(?<!\\)@(?=\S)")
_ABOUT_ESCAPES = "Below, a backslash was put before each at sign that starts a word. It is no part of the text.\n\n"


class Session(NamedTuple):
    id: str
    folder: str  # where gemini keeps it
    tally: Tally


class GeminiCall(JsonCall):
    name = "gemini"
    adapter = "gemini"
    install = "npm install -g @google/gemini-cli"
    login = "Run `gemini` and log in, or set GEMINI_API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._resumed = request.session if isinstance(request.session, Session) else None
        self._users_home = users_home(self.env)
        self._sessions = request.folder / "gemini-sessions"
        self._chats = Chats(self._sessions)
        self._tally = self._resumed.tally.resumed() if self._resumed else Tally()
        self._log = Lines(2000)
        self._tools: dict[str, str] = {}  # those running
        self._text = ReplyText()  # since the last tool
        self._error = ""

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        folder = users_home(env) / ".gemini"
        chosen = mapping(mapping(settings_in(folder).get("security")).get("auth")).get("selectedType")
        return bool(chosen) or any(env.get(key) for key in _KEYS) or (folder / ".env").is_file()

    @contextmanager
    def housed(self) -> Iterator[None]:
        own_home = self.request.folder / "gemini-home"
        with thrown_away(own_home):
            if self._resumed:
                with suppress(OSError):  # gemini then refuses to resume, and is started afresh
                    Path(self._resumed.folder).rename(self._sessions)
            furnish(own_home, self._users_home, self._sessions, reviewing=self.request.read_only)
            self.env["GEMINI_CLI_HOME"] = str(own_home)
            yield

    def confine(self, jail: Jail) -> Jail:
        return replace(jail, readable=(*jail.readable, self._users_home / ".gemini"))

    def argv(self) -> list[str]:
        argv = ["gemini", "--output-format", "stream-json", "--skip-trust", *self.model_flags]
        argv += ["--resume", self._resumed.id] if self._resumed else []
        argv += [f"--include-directories={folder}" for folder in self.request.readable if folder.is_dir()]
        return [*argv, *self._permission_flags(), *self.raw_flags]

    def _permission_flags(self) -> list[str]:
        rules: list[Event] = [{"toolName": _MODE_TOOLS, "decision": "deny"}]
        if self.request.read_only:
            mode = "default"
            rules.append({"toolName": _NOT_FOR_REVIEWS, "decision": "deny"})
            rules.append({"toolName": "*", "mcpName": "*", "decision": "deny"})
        elif self.preset == "safe":
            mode = "auto_edit"
            allowed = {"toolName": "run_shell_command", "decision": "allow", "allowRedirection": True}
            rules += [{**allowed, "commandPrefix": command} for command in simple_commands(self.request.checks)]
        else:
            mode = "yolo"
        policy = self.request.folder / "policy.toml"
        policy.write_text("".join(map(_toml_rule, rules)), encoding="utf-8", errors="replace")
        own_mode = self.raw_has("--approval-mode", "--yolo", "-y")  # gemini refuses two
        return [f"--admin-policy={policy}", *([] if own_mode else ["--approval-mode", mode])]

    def message(self) -> str:
        """gemini would swap `@word` for the path of any file with that word in its name, even in a diff."""
        if not _MENTION.search(self.request.prompt):
            return super().message()
        return _ABOUT_ESCAPES + _MENTION.sub(r"\\@", self.request.prompt)

    def take(self, event: Event) -> None:
        match event:
            case {"type": "init", "session_id": str(id)}:
                self.session = Session(id, str(self._sessions), self._tally)
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.failures = 0
                self._text.add(text)
                self.say(text)
            case {"type": "tool_use"}:
                self.failures, self._text = 0, ReplyText()
                self._tools[str(event.get("tool_id"))] = tool_use(event.get("tool_name"), event.get("parameters"))
                self.say_tool(event.get("tool_name"), event.get("parameters"))
            case {"type": "tool_result"}:
                tool = self._tools.pop(str(event.get("tool_id")), "a tool")
                if mapping(event.get("error")).get("type") in _REFUSALS:
                    self.deny(tool)
            case {"type": "error", "message": str(message)}:
                self.say_line(message)
                self._error = message if event.get("severity") == "error" else self._error
            case {"type": "result"}:
                self._take_result(event)

    def _take_result(self, result: Event) -> None:
        self.poll()
        # The totals also hold the requests that choose a model or compress the history.
        totals = mapping(mapping(result.get("stats")).get("models")).items()
        self._tally.reach({model: _counts(mapping(total), "input_tokens", "total_tokens") for model, total in totals})
        self.spend(self._tally.usage)
        if error := mapping(result.get("error")):
            self._error = f"{error.get('type')}: {error.get('message')}".removeprefix("Error: ")
        if result.get("status") == "success" and not self._error:
            self.settle(self._text.text())
        else:
            self.suspect(self._failure(0))

    def read_stderr(self, text: str) -> None:
        super().read_stderr(text)
        for line in self._log.feed(text):
            if re.match(r"Attempt \d+ failed", line):
                self.request_failed(self.fault(error_kind(line), line))

    def poll(self) -> None:
        for record in self._chats.news():
            if record.get("type") == "gemini":
                counts = _counts(mapping(record.get("tokens")), "input", "total")
                self._tally.add(str(record.get("id")), str(record.get("model")), counts)
        self.spend(self._tally.usage)

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        if self._error and exit.ended_by == "exit":
            self.suspect(self._failure(exit.code))

    def _failure(self, code: int) -> Fault:
        """The result leaves out the HTTP status, but gemini exits with it."""
        kind = _EXITS.get(code) or error_kind(self._error, _STATUS_OF_EXIT.get(code))
        return self.fault(kind, self._error or "it gave no answer")

    def unexplained(self, code: int) -> Fault:
        if code in _EXITS and not self._resumed:
            return self.fault(_EXITS[code], self.stderr[-500:])
        if re.search(r"(?m)^(Unknown arguments?|Invalid values):|^Usage: gemini|^ +-h, --help ", self.stderr):
            return self.fault("config", "it refused its command line")
        return super().unexplained(code)


def _counts(figures: Event, sent: str, total: str) -> Counts:
    """Thoughts are paid for as output, and only the total holds them."""
    prompt = amount(figures.get(sent))
    return Counts(prompt, amount(figures.get("cached")), max(amount(figures.get(total)) - prompt, 0))


def _toml_rule(rule: Event) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
    return f"[[rule]]\npriority = 900\n{''.join(lines)}"


ADAPTER = CliAdapter(GeminiCall)
