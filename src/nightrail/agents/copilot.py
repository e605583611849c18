"""GitHub Copilot CLI."""

import re
import uuid
from contextlib import AbstractContextManager
from typing import NamedTuple

from msgspec.structs import replace

from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, simple_commands, succeeds, tool_use
from nightrail.agents.cli_state import mirror, state_folder, thrown_away, with_state
from nightrail.agents.error_text import status_kind
from nightrail.agents.lines import Event
from nightrail.agents.pricing import amount, metered
from nightrail.agents.records import Records
from nightrail.agents.side_files import read_object
from nightrail.core.errors import Fault, FaultKind
from nightrail.core.loop import Agent
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

Counts = dict[str, tuple[float, ...]]  # by model

_SPAN_COUNTS = ("input_tokens", "cache_read.input_tokens", "cache_creation.input_tokens", "output_tokens")
_FILE_COUNTS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
_NOTHING = (0.0,) * len(_FILE_COUNTS)
_ERRORS: dict[str, FaultKind] = {"authentication": "auth", "quota": "usage_limit", "rate_limit": "rate_limit"}
_KEYS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL")
_CUTS = r"length|max_tokens|content_filter|refusal"
_LOOKING = "view,grep,rg,glob"  # which of them exist depends on the model
_PRIVATE = ("*.lock", "*.db", "*.db-*", "logs")  # what it writes on every start


class Session(NamedTuple):
    id: str
    counts: Counts  # the session's so far


class CopilotCall(JsonCall):
    name = "copilot"
    adapter = "copilot-cli"
    install = "npm install -g @github/copilot"
    login = "Run `copilot login` or set COPILOT_GITHUB_TOKEN"
    default_preset = "full"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._resumed = request.session if isinstance(request.session, Session) else None
        self._id = self._resumed.id if self._resumed else str(uuid.uuid4())
        self._counts: Counts = dict(self._resumed.counts) if self._resumed else {}
        self.session = Session(self._id, self._counts)
        self.env["COPILOT_OTEL_FILE_EXPORTER_PATH"] = str(request.folder / "spans.jsonl")
        self.env["COPILOT_OTEL_EXPORTER_TYPE"] = "file"
        if request.read_only or self.preset == "safe":  # it would allow every tool, and trust the project's hooks
            self.env.pop("COPILOT_ALLOW_ALL", None)
        self._spans = Records(request.folder / "spans.jsonl")
        self._cut_by: set[str] = set()  # what ended the last model call early
        self._totals = request.folder / "totals.json"
        self._own_home = request.folder / "copilot-home"
        self._tools: dict[str, str] = {}  # those running
        self._text = ""
        self._final = False  # whether the last message asked for no tool
        self._streamed = False
        self._error: Fault | None = None

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        if any(env.get(key) for key in _KEYS):
            return True
        config = state_folder(env, "COPILOT_HOME", ".copilot") / "config.json"
        logged_in = config.is_file() and '"login"' in config.read_text(errors="replace")
        return logged_in or succeeds(["gh", "auth", "token"], env)

    def confine(self, jail: Jail) -> Jail:
        # It exits if it cannot rewrite config.json, which may hold hooks. So it gets a home of links, and a copy.
        folder = state_folder(self.env, "COPILOT_HOME", ".copilot")
        jail = with_state(jail, folder / "session-state", [])
        mirror(folder, self._own_home, copied=["config.json"], left_out=_PRIVATE)
        self.env["COPILOT_HOME"] = str(self._own_home)
        jail = replace(jail, readable=(*jail.readable, folder))
        # It unpacks its own code into its cache, so the copy that the agent can alter must not be the user's.
        cache = state_folder(self.env, "XDG_CACHE_HOME", ".cache")
        self.env["COPILOT_PKG_CACHE_HOME"] = str(cache / "nightrail-copilot")
        return with_state(with_state(jail, cache / "nightrail-copilot", []), cache / "copilot", ["pkg/"])

    def housed(self) -> AbstractContextManager[object]:
        return thrown_away(self._own_home)

    def argv(self) -> list[str]:
        argv = ["copilot", "--output-format", "json", "--no-ask-user", "--usage-output-file", str(self._totals)]
        argv += [f"--resume={self._id}" if self._resumed else f"--session-id={self._id}"]
        argv += [f"--add-dir={folder}" for folder in self.request.readable if folder.is_dir()]
        return [*argv, *self.model_flags, *self._permission_flags(), *self.raw_flags]

    def _permission_flags(self) -> list[str]:
        if self.request.read_only:
            return [f"--available-tools={_LOOKING}", "--deny-tool=write", "--deny-tool=shell", "--disable-builtin-mcps"]
        if self.preset != "safe":
            return ["--allow-all" if self.preset == "full" else "--allow-all-tools"]
        # It matches a command by its program, not by its arguments.
        words = (command.split() for command in simple_commands(self.request.checks))
        programs = {next((word for word in command if "=" not in word), "") for command in words}
        rules = (f"shell({name}:*)" for name in sorted(programs) if name and not set(name) & set("(){},'\""))
        return [f"--allow-tool={rule}" for rule in ("write", *rules)]

    def take(self, event: Event) -> None:
        data = mapping(event.get("data"))
        main = not (event.get("agentId") or data.get("parentToolCallId"))
        match event.get("type"):
            case "assistant.message_delta" if main:
                self._streamed = True
                self.say(str(data.get("deltaContent") or ""))
            case "assistant.message" if main:
                self._text, self._final = str(data.get("content") or ""), not data.get("toolRequests")
                self.say_line("" if self._streamed else self._text)
                self.failures, self._streamed, self._error = 0, False, None
            case "tool.execution_start":
                self._tools[str(data.get("toolCallId"))] = tool_use(data.get("toolName"), data.get("arguments"))
                self.say_tool(data.get("toolName"), data.get("arguments"))
            case "tool.execution_complete":
                tool = self._tools.pop(str(data.get("toolCallId")), "a tool")
                if mapping(data.get("error")).get("code") == "denied":
                    self.deny(tool)
            case "model.call_failure":
                status = data.get("statusCode")
                fault = self.fault(status_kind(status), f"the request failed ({status}): {data.get('errorMessage')}")
                self.say_line(fault.message)
                if status != 402:  # a spent quota, which the session's error names
                    self.request_failed(fault)
            case "session.error" if main:
                kind = _ERRORS.get(str(data.get("errorType"))) or status_kind(data.get("statusCode"))
                self._error = self.fault(kind, str(data.get("message")))
            case "result" if self._error:
                self.settle(self._error)
            case "result" if event.get("exitCode") == 0 and self._final:
                self.settle(self._text)

    def poll(self) -> None:
        for span in self._spans.news():
            given = mapping(span.get("attributes"))
            if span.get("type") == "span" and given.get("gen_ai.operation.name") == "chat":
                counts = tuple(amount(given.get(f"gen_ai.usage.{key}")) for key in _SPAN_COUNTS)
                self._add(str(given.get("gen_ai.request.model")), counts)
                self._cut_by = set(re.findall(_CUTS, str(given.get("gen_ai.response.finish_reasons"))))

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        if exit == Exit(0, "exit") and self._text and not self._error:
            self.settle(self._text)  # in autopilot, the last message calls a tool
        if self._cut_by and exit == Exit(0, "exit") and not self._error:  # its events tell of a success
            self.settle(self.fault("transient", f"the answer was cut short ({', '.join(sorted(self._cut_by))})"))
        # The spans run a call behind. The totals are the whole session's, and are missing after a kill.
        models = mapping(read_object(self._totals).get("modelMetrics"))
        totals = {
            model: tuple(amount(mapping(mapping(metrics).get("usage")).get(key)) for key in _FILE_COUNTS)
            for model, metrics in models.items()
        }
        if sum(map(sum, totals.values())) > sum(map(sum, self._counts.values())):
            for model, total in totals.items():
                seen = self._counts.get(model, _NOTHING)
                self._add(model, tuple(max(whole - part, 0) for whole, part in zip(total, seen, strict=True)))

    def _add(self, model: str, counts: tuple[float, ...]) -> None:
        self._counts[model] = tuple(a + b for a, b in zip(self._counts.get(model, _NOTHING), counts, strict=True))
        sent, cached, written, output = counts
        usage = metered(model, input=sent, cached=cached, cache_written=written, output=output)
        self.spend(self.usage + usage)

    def unexplained(self, code: int) -> Fault:
        if "No authentication information found" in self.stderr:
            return self.fault("auth", "not logged in")
        if "from --model flag is not available" in self.stderr:
            return self.fault("config", self.stderr)
        return self._error or super().unexplained(code)


ADAPTER = CliAdapter(CopilotCall)
