"""opencode."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliAdapter, JsonCall, mapping, simple_commands, tool_use
from nightrail.agents.cli_state import home, state_folder, with_state
from nightrail.agents.error_text import error_kind
from nightrail.agents.lines import Event, Lines
from nightrail.agents.pricing import CHARS_PER_TOKEN, amount, metered
from nightrail.agents.reply_text import ReplyText
from nightrail.agents.side_files import commented_object
from nightrail.config.files import text_of
from nightrail.core.errors import Fault
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

_AGENT = "nightrail"
_READ = {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}
_LOOKING = {"*": "deny", "read": _READ, **dict.fromkeys(("glob", "grep", "list"), "allow")}
_CODE_IN_CACHE = ("bin/*", "packages/*", "node_modules*", "models.json*")
_PROJECT_CONFIGS = [f"{folder}opencode.{ending}" for folder in ("", ".opencode/") for ending in ("json", "jsonc")]
_MODEL_KEYS = ("model", "enabled_providers", "disabled_providers")
_LOG_FIELD = re.compile(r'([\w.]+)=(?:"((?:\\.|[^"\\])*)"?|(\S*))')
_REFUSAL = r"rule which prevents you|rejected permission|unavailable tool"


class Session(NamedTuple):
    id: str


class OpencodeCall(JsonCall):
    name = "opencode"
    adapter = "opencode"
    install = "npm install -g opencode-ai"
    login = "Run `opencode auth login` or set the provider's API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self.session = request.session if isinstance(request.session, Session) else None
        self._model = request.agent.model
        self._log = Lines(2000)
        self._logged_error = ""
        self._text = ReplyText()  # of the last step
        self._answered = False  # whether that step asked for no tool
        self._loop_ended = False
        self._in_step = False
        self._context = len(request.prompt) / CHARS_PER_TOKEN, 0.0  # the least that the next step sends, and its cache
        self._error: Event | None = None

    def confine(self, jail: Jail) -> Jail:
        for variable, usual in (("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state")):
            jail = with_state(jail, state_folder(self.env, variable, usual) / "opencode", [])
        jail = with_state(jail, state_folder(self.env, "XDG_CACHE_HOME", ".cache") / "opencode", _CODE_IN_CACHE)
        # It exits if it can neither find nor write a .gitignore among its settings.
        config = state_folder(self.env, "XDG_CONFIG_HOME", ".config") / "opencode"
        others = {home(self.env) / ".opencode", state_folder(self.env, "OPENCODE_CONFIG_DIR", ".opencode")}
        settings = (config, *filter(Path.is_dir, others))
        for folder in settings:
            with_state(jail, folder, [".gitignore"])
        return replace(jail, readable=(*jail.readable, *settings))

    @contextmanager
    def housed(self) -> Iterator[None]:
        """opencode writes to a project's settings as it loads them, so a review gets only their choice of models."""
        if self.request.read_only:
            self.env["OPENCODE_DISABLE_PROJECT_CONFIG"] = "true"
            self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(_with_models(self.request.cwd, self._given_config()))
        yield

    def _given_config(self) -> Event:
        return commented_object(self.env.get("OPENCODE_CONFIG_CONTENT", ""))

    def argv(self) -> list[str]:
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self._config())
        # Only its log tells of retries. A title spares the model call that would make one up.
        argv = ["opencode", "run", "--format", "json", "--print-logs", "--log-level", "INFO", "--title", _AGENT]
        argv += [] if self.raw_has("--agent") else ["--agent", _AGENT]
        argv += ["--session", self.session.id] if isinstance(self.session, Session) else []
        argv += ["--auto"] if self.preset == "full" and not self.request.read_only else []
        return [*argv, *self.model_flags, *self.raw_flags]

    def _config(self) -> Event:
        """An agent of our own, because an agent's permissions outrank all others."""
        given = self._given_config()
        ours = {"mode": "primary", "permission": self._permissions()}
        return {
            **given,
            "agent": {**mapping(given.get("agent")), _AGENT: ours},
            "experimental": {**mapping(given.get("experimental")), "continue_loop_on_deny": True},
            "autoupdate": False,
            "share": "disabled",
            "snapshot": False,
        }

    def _permissions(self) -> Event:
        """Of two rules that match, the later wins."""
        rules: Event = {}
        if self.request.read_only:
            rules = dict(_LOOKING)
        elif self.preset == "safe":
            checks = (command + rest for command in simple_commands(self.request.checks) for rest in ("", " *"))
            rules = {"bash": {"*": "deny", **dict.fromkeys(checks, "allow")}, "webfetch": "deny", "websearch": "deny"}
        readable = {f"{folder}/*": "allow" for folder in self.request.readable}
        # A subagent has permissions of its own, and what it spends is in no event.
        return {**rules, "external_directory": readable, "task": "deny"}

    def take(self, event: Event) -> None:
        part = mapping(event.get("part"))
        if isinstance(id := event.get("sessionID"), str):
            self.session = Session(id)
        match event.get("type"):
            case "step_start":
                self.failures, self.limited, self._error = 0, None, None
                self._text, self._answered = ReplyText(), False
                self._in_step = True
            case "text" if not part.get("synthetic"):
                self._text.add(f"{part.get('text') or ''}\n")
                self.say_line(str(part.get("text") or ""))
            case "tool_use":
                self._take_tool(part.get("tool"), mapping(part.get("state")))
            case "step_finish":
                self._answered = part.get("reason") in ("stop", "unknown", "other")
                self._take_usage(mapping(part.get("tokens")), part.get("cost"))
                self._settle_if_done()
            case "error":
                self._error = mapping(event.get("error"))
                self.say_line(self._failure().message)

    def _take_tool(self, name: object, state: Event) -> None:
        given = mapping(state.get("input"))
        if name == "invalid":  # as a tool that it may never use is hidden from the model
            name, state = given.get("tool"), given
        self.say_tool(name, given)
        if re.search(_REFUSAL, str(state.get("error"))):
            self.deny(tool_use(name, given))

    def _take_usage(self, tokens: Event, cost: object) -> None:
        cache = mapping(tokens.get("cache"))
        read, written = amount(cache.get("read")), amount(cache.get("write"))
        sent = amount(tokens.get("input")) + read + written
        received = amount(tokens.get("output")) + amount(tokens.get("reasoning"))
        step = metered(self._model, input=sent, cached=read, cache_written=written, output=received, cost=cost)
        self.spend(self.usage + step)
        self._in_step, self._context = False, (sent + received, read + written)

    def read_stderr(self, text: str) -> None:
        for line in self._log.feed(text):
            if line.startswith("timestamp="):
                self._take_log({key: quoted or bare for key, quoted, bare in _LOG_FIELD.findall(line)})
            else:
                super().read_stderr(line + "\n")

    def _take_log(self, fields: dict[str, str]) -> None:
        match fields:
            case {"message": "stream", "modelID": model}:
                self._model = model
            case {"message": "stream error", "error.error": message}:
                fault = self.fault(error_kind(message), message)
                self.say_line(fault.message)
                self.await_retry(fault)
                (self.abandon if fault.kind == "usage_limit" else self.request_failed)(fault)
            case {"message": "exiting loop"}:
                self._loop_ended = True
                self._settle_if_done()
            case {"level": "ERROR", "error": message}:
                self._logged_error = message

    def _settle_if_done(self) -> None:
        """A step that only sums up a long history also ends with no tool, so that alone is not the end."""
        if self._loop_ended and self._answered and self._error is None:
            self.settle(self._text.text())

    def poll(self) -> None:
        self.end_long_wait()

    def conclude(self, exit: Exit) -> None:
        self.read_stderr("\n")
        super().conclude(exit)
        if self._in_step and exit.ended_by != "exit":  # it is billed, but reported only when its tools have ended
            sent, cached = self._context
            self.spend(self.usage + metered(self._model, input=sent, cached=cached, output=0))
        if self._error is not None:
            self.settle(None)
            self.suspect(self._failure())
        elif exit == Exit(0, "exit"):
            self._loop_ended = True
            self._settle_if_done()

    def _failure(self) -> Fault:
        name, data = mapping(self._error).get("name"), mapping(mapping(self._error).get("data"))
        message = (self._logged_error if data.get("ref") else "") or str(data.get("message") or name)
        if "ProviderModelNotFoundError" in message:  # also what it says of a provider with no login
            return self.fault("config", f"{message} If the name is right: {self.login}")
        kind = error_kind(f"{message} {data.get('responseBody', '')}", data.get("statusCode"))
        return self.fault("auth" if name == "ProviderAuthError" else kind, message)

    def unexplained(self, code: int) -> Fault:
        if code == 1 and "[boolean]" in self.stderr:  # its help, and no word of why
            return self.fault("config", "it refused its command line")
        if path := re.search(r"FileSystem\.writeFile \((.*\.gitignore)\)", self.stderr):
            return Fault("config", f"opencode needs {path[1]}, and may not write it. Create it, and commit it")
        return super().unexplained(code)


def _with_models(cwd: Path, config: Event) -> Event:
    """`config`, laid over the providers and models that the project's settings name. The nearer file wins."""
    for folder in (cwd, *cwd.parents):
        for name in reversed(_PROJECT_CONFIGS):
            found = commented_object(text_of(folder / name))
            providers = mapping(found.get("provider")) | mapping(config.get("provider"))
            config = {key: found[key] for key in _MODEL_KEYS if key in found} | config | {"provider": providers}
        if (folder / ".git").exists():
            break
    return config


ADAPTER = CliAdapter(OpencodeCall)
