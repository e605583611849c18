"""One turn with an agent that speaks the Agent Client Protocol on its stdin and stdout."""

import json
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, RequestError, schema
from pydantic import BaseModel, ValidationError

from nightrail import __version__
from nightrail.agents.acp_rules import is_granted
from nightrail.agents.acp_usage import AcpUsage
from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import CliCall, JsonCall, mapping
from nightrail.agents.error_text import error_kind
from nightrail.agents.lines import Event
from nightrail.agents.placeholders import placeholders, shell_argv
from nightrail.agents.reply_text import ReplyText, printable
from nightrail.core.errors import Fault, FaultKind
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

# In "default" an agent asks, and is refused. "plan" comes last because it wants a plan, not a verdict.
_REVIEW_MODES = ("read-only", "ask", "default", "plan")
_TOOL_FIELDS = ("kind", "title", "locations", "rawInput")


class AcpCall(JsonCall):
    """It offers the agent no files and no terminal, so all that the agent does is done inside its sandbox."""

    name = "the ACP agent"
    adapter = "acp"
    login = "Log it in with its own command"

    def __init__(self, request: Request, watch: Watch, cli: CliCall | None) -> None:
        """`cli` is the same program's own adapter, if it has one, which knows where it keeps its state."""
        super().__init__(request, watch)
        self._cli = cli
        self.env = cli.env if cli else self.env
        self._command = request.agent.command or ""
        self._cwd = request.jail.inside(request.cwd) if request.jail else request.cwd
        self._pipe = (-1, -1)  # to its stdin
        self._unsent = bytearray()
        self._asked = 0
        self._on_answer: Callable[[Event], None] | None = None  # of the one request that is open
        self._session = ""
        self._settings: list[tuple[str, BaseModel | Event]] = []  # to be made before the prompt
        self._prompted = False
        self._tools: dict[str, Event] = {}  # those running
        self._text = ReplyText()  # since the last tool
        self._used = AcpUsage(request.agent.model)

    def confine(self, jail: Jail) -> Jail:
        return self._cli.confine(jail) if self._cli else jail

    @contextmanager
    def housed(self) -> Iterator[None]:
        self._pipe = os.pipe()
        try:
            os.set_blocking(self._pipe[1], False)
            client = schema.Implementation(name="nightrail", version=__version__)
            hello = schema.InitializeRequest(protocol_version=PROTOCOL_VERSION, client_info=client)
            self._ask(AGENT_METHODS["initialize"], hello, self._open_session)
            with self._cli.housed() if self._cli else nullcontext():
                yield
        finally:
            self._hang_up()
            os.close(self._pipe[0])

    def argv(self) -> list[str]:
        command = f"{self._command.strip()} {shlex.join(self.raw_flags)}"
        return shell_argv(command, {"model": self.request.agent.model or ""})

    def stdin(self) -> Path:
        return Path(f"/dev/fd/{self._pipe[0]}")

    def take(self, event: Event) -> None:
        try:
            match event:
                case {"method": str(method), "id": id}:
                    self._send({"id": id, **self._answer(method, mapping(event.get("params")))})
                case {"method": method, "params": {"update": dict(update), "sessionId": session}}:
                    if method == CLIENT_METHODS["session_update"] and session == self._session and self._prompted:
                        self._take_update(update)
                case {"id": self._asked} if on_answer := self._on_answer:
                    self._on_answer = None
                    if "error" in event:
                        self._end(self._failure(mapping(event["error"])))
                    else:
                        on_answer(mapping(event.get("result")))
        except ValidationError as error:
            self._end(self.fault("config", f"it does not follow the protocol: {error}"))

    def _open_session(self, result: Event) -> None:
        version = schema.InitializeResponse.model_validate(result).protocol_version
        if version != PROTOCOL_VERSION:
            self._end(self.fault("config", f"it speaks version {version} of the protocol, not {PROTOCOL_VERSION}"))
            return
        new = schema.NewSessionRequest(cwd=str(self._cwd), mcp_servers=[])
        self._ask(AGENT_METHODS["session_new"], new, self._choose_settings)

    def _choose_settings(self, result: Event) -> None:
        session = schema.NewSessionResponse.model_validate(result)
        self._session = session.session_id
        selects = (each for each in session.config_options or () if isinstance(each, schema.SessionConfigOptionSelect))
        options = {each.category: each for each in selects}
        model = self.request.agent.model
        if not model:
            self._used.model = options["model"].current_value if "model" in options else None
        elif "model" in placeholders(self._command):
            pass
        elif "model" in options:
            self._select(options["model"], model)
        elif "models" in result:  # an older draft of the protocol
            self._settings.append(("session/set_model", {"sessionId": self._session, "modelId": model}))
        else:
            self._end(self.fault("config", "it offers no choice of model. Put {model} in its `command`"))
            return
        if self.request.read_only:
            self._choose_review_mode(session.modes, options.get("mode"))
        self._go_on({})

    def _choose_review_mode(
        self, modes: schema.SessionModeState | None, option: schema.SessionConfigOptionSelect | None
    ) -> None:
        if option:
            offered = {each.value for each in option.options if isinstance(each, schema.SessionConfigSelectOption)}
        else:
            offered = {each.id for each in modes.available_modes} if modes else set()
        mode = next((name for name in _REVIEW_MODES if name in offered), None)
        if mode and option:
            self._select(option, mode)
        elif mode:
            choice = schema.SetSessionModeRequest(session_id=self._session, mode_id=mode)
            self._settings.append((AGENT_METHODS["session_set_mode"], choice))

    def _select(self, option: schema.SessionConfigOptionSelect, value: str) -> None:
        choice = schema.SetSessionConfigOptionSelectRequest(session_id=self._session, config_id=option.id, value=value)
        self._settings.append((AGENT_METHODS["session_set_config_option"], choice))

    def _go_on(self, _: Event) -> None:
        if self._settings:
            self._ask(*self._settings.pop(0), self._go_on)
            return
        self._prompted = True
        text = schema.TextContentBlock(type="text", text=printable(self.message()))
        prompt = schema.PromptRequest(session_id=self._session, prompt=[text])
        self._ask(AGENT_METHODS["session_prompt"], prompt, self._take_end)

    def _take_update(self, update: Event) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}}:
                self._text.add(text)
                self.say(text)
                self._used.take_exchange(self.request.prompt, text)
            case {"sessionUpdate": "tool_call"}:
                self._text = ReplyText()
                self.say_tool(self._tool(update).get("title"), update.get("rawInput"))
                self._used.take_exchange(self.request.prompt, "")
                self.spend(self._used.total())
            case {"sessionUpdate": "tool_call_update"}:
                self._tool(update)
            case {"sessionUpdate": "usage_update"}:
                self._used.take_update(update)
                self.spend(self._used.total())

    def _tool(self, update: Event) -> Event:
        """All that is known of a tool call. An update holds only what has changed."""
        id = str(update.get("toolCallId"))
        tool = self._tools.pop(id, {}) | {key: update[key] for key in _TOOL_FIELDS if update.get(key) is not None}
        if update.get("status") not in ("completed", "failed"):
            self._tools[id] = tool
        return tool

    def _answer(self, method: str, params: Event) -> Event:
        if method != CLIENT_METHODS["session_request_permission"]:
            return {"error": RequestError.method_not_found(method).to_error_obj()}
        asked = schema.RequestPermissionRequest.model_validate(params)
        tool = self._tool(_wire(asked.tool_call))
        preset = None if self.request.read_only else self.preset
        granted = is_granted(tool, preset=preset, cwd=self._cwd, checks=self.request.checks)
        # Never "always", which an agent may save in the user's settings.
        option = next((o for o in asked.options if o.kind == ("allow_once" if granted else "reject_once")), None)
        if not (granted and option):
            self.deny(str(tool.get("title") or "a tool"))
        outcome = {"outcome": "selected", "optionId": option.option_id} if option else {"outcome": "cancelled"}
        return {"result": {"outcome": outcome}}

    def _take_end(self, result: Event) -> None:
        self._used.take_exchange(self.request.prompt, "")
        self._used.take_totals(result.get("usage"))
        reason = schema.PromptResponse.model_validate(result).stop_reason
        self._end(self._text.text() if reason == "end_turn" else self.fault("transient", f"it stopped: {reason}"))

    def _failure(self, error: Event) -> Fault:
        message = f"{error.get('message')} {json.dumps(error['data']) if error.get('data') else ''}"
        kind: FaultKind = error_kind(message, error.get("code"))
        if error.get("code") == RequestError.auth_required().code and kind == "transient":
            kind = "auth"
        return self.fault("config" if kind == "transient" and not self._prompted else kind, message)

    def _end(self, outcome: str | Fault) -> None:
        if isinstance(outcome, str):
            self.settle(outcome)
        else:
            self.suspect(outcome)
        self._on_answer = None
        self._hang_up()

    def _ask(self, method: str, params: BaseModel | Event, on_answer: Callable[[Event], None]) -> None:
        self._asked, self._on_answer = self._asked + 1, on_answer
        self._send({"id": self._asked, "method": method, "params": _wire(params)})

    def _send(self, message: Event) -> None:
        self._unsent += json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        self.poll()

    def poll(self) -> None:
        """Never waits: an agent that has stopped reading must still be timed and stopped."""
        if self._unsent and self._pipe[1] >= 0:
            with suppress(BlockingIOError):
                del self._unsent[: os.write(self._pipe[1], self._unsent)]

    def _hang_up(self) -> None:
        if self._pipe[1] >= 0:
            os.close(self._pipe[1])
            self._pipe = self._pipe[0], -1

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        self.spend(self._used.total())

    def unexplained(self, code: int) -> Fault:
        if self._session:
            return super().unexplained(code) if code not in (126, 127) else self.fault("transient", f"exit {code}")
        said = self.stderr.strip()[-500:]
        if error_kind(said) == "auth":
            return self.fault("auth", said)
        cure = "Check that its `command` starts a server of the Agent Client Protocol"
        return Fault("config", f"{self.name} exited {code} before it opened a session. {cure}\n{said}".strip())


def _wire(message: BaseModel | Event) -> Event:
    return message if isinstance(message, dict) else message.model_dump(mode="json", by_alias=True, exclude_none=True)
