"""What the coding CLIs have in common."""

import os
import re
import tempfile
import time
from abc import abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec.structs import replace

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.driver import Call, one_line
from nightrail.agents.lines import Event, JsonLines
from nightrail.core.errors import Fault, FaultKind
from nightrail.core.loop import Agent, Permissions, Preset
from nightrail.workspace.jail import Jail
from nightrail.workspace.places import find_program
from nightrail.workspace.process import Exit, supervise

MOST_FAILED_REQUESTS = 4  # in a row. The CLIs would go on for minutes; the engine has a fallback.
# Some obey any Retry-After in silence, and are silent too during the slow call that may follow a short one.
LONGEST_SILENCE_AFTER_429 = 120.0
_NO_CREDIT = (
    r"(?i)insufficient[_ ](quota|credits)|exceeded your current quota|quota exceeded\. check"
    r"|credits? balance is too low"
)
_SPEND_LIMIT = r"reached your specified (workspace )?API usage limits"  # Anthropic's, which comes as a plain 400
_BAD_FLAG = (
    r"(?i)unknown (option|argument)|unexpected argument|unrecognized arguments|invalid (value|choice)|is invalid"
    r"|provided but not defined"
)
_TOOL_SUBJECTS = ("command", "CommandLine", "file_path", "filePath", "path", "pattern", "url", "query", "description")


class CliCall(Call):
    adapter: str
    install: str  # the command that installs the CLI
    login: str  # how to log it in
    default_preset: Preset = "safe"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self.failures = 0
        self.limited: tuple[float, Fault] | None = None  # since when it has been waiting out a 429

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        """True too where only a model call could tell."""
        return True

    def confine(self, jail: Jail) -> Jail:
        """The jail, with what this CLI needs of its own state."""
        return jail

    def jail(self) -> Jail | None:
        return self.request.jail and self.confine(self.request.jail)

    def housed(self) -> AbstractContextManager[object]:
        """Holds whatever the CLI needs on disk only while it runs."""
        return nullcontext()

    def execute(self) -> Exit:
        with self.housed():
            return super().execute()

    @property
    def preset(self) -> Preset:
        permissions = self.request.agent.permissions
        if isinstance(permissions, Permissions):
            return permissions.preset or "safe"
        return permissions or self.default_preset

    @property
    def raw_flags(self) -> list[str]:
        """A review gets none: there is no telling which of them would let it write."""
        permissions = self.request.agent.permissions
        if self.request.read_only or not isinstance(permissions, Permissions):
            return []
        return permissions.raw.get(self.adapter, [])

    def raw_has(self, *names: str) -> bool:
        return any(flag.partition("=")[0] in names for flag in self.raw_flags)

    @property
    def model_flags(self) -> list[str]:
        return ["--model", self.request.agent.model] if self.request.agent.model else []

    def message(self) -> str:
        """The prompt, in a form that the CLI cannot take for one of its own commands."""
        prompt = self.request.prompt
        return "Your task:\n\n" + prompt if prompt.lstrip().startswith(("/", "!")) else prompt

    def message_file(self) -> Path:
        if (message := self.message()) == self.request.prompt:
            return self.request.folder / "prompt"
        path = self.request.folder / "message"
        path.write_text(message, encoding="utf-8", errors="replace")
        return path

    def stdin(self) -> Path | None:
        return self.message_file()

    def fault(self, kind: FaultKind, message: str, resets_at: float | None = None) -> Fault:
        """A fault from the CLI's own error text, with the cure where there is one."""
        kind = "auth" if re.search(_NO_CREDIT, message) else kind
        kind = "usage_limit" if re.search(_SPEND_LIMIT, message) else kind
        cures = {
            "auth": f" {self.login}, or add credit to the account.",
            "config": " Check the agent's `model`, `permissions` and `env`.",
        }
        return Fault(kind, f"{self.name}: {one_line(message, 600).rstrip('.')}.{cures.get(kind, '')}", resets_at)

    def request_failed(self, fault: Fault) -> None:
        """The CLI is about to try again. Let it, unless that is hopeless or has gone on too long."""
        self.failures += 1
        # The first 401 may be only an expired token, which the CLI renews before its next try.
        if self.failures >= (2 if fault.kind == "auth" else MOST_FAILED_REQUESTS):
            self.abandon(fault)

    def await_retry(self, fault: Fault) -> None:
        self.limited = (time.monotonic(), fault) if fault.kind == "rate_limit" else None

    def end_long_wait(self) -> None:
        if self.limited and time.monotonic() - self.limited[0] > LONGEST_SILENCE_AFTER_429:
            self.abandon(self.limited[1])

    def unexplained(self, code: int) -> Fault:
        if code in (126, 127):
            return Fault("config", f"{self.name} cannot be started ({one_line(self.stderr)}). Run `{self.install}`.")
        kind: FaultKind = "config" if code and re.search(_BAD_FLAG, self.stderr) else "transient"
        return self.fault(kind, f"exit {code} with no result. {self.stderr[-500:]}")


class JsonCall(CliCall):
    """A CLI that prints one JSON event a line."""

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._lines = JsonLines()
        self._mid_line = False

    @abstractmethod
    def take(self, event: Event) -> None: ...

    def read(self, text: str) -> None:
        for event in self._lines.feed(text):
            self.take(event)

    def conclude(self, exit: Exit) -> None:
        self.read("\n")
        self.say_line("")

    def say(self, text: str) -> None:
        super().say(text)
        self._mid_line = not text.endswith("\n") if text else self._mid_line

    def say_line(self, text: str) -> None:
        self.say("\n" * self._mid_line + (text and text + "\n"))

    def say_tool(self, name: object, arguments: object) -> None:
        self.say_line(f"> {tool_use(name, arguments)}")


class CliAdapter:
    def __init__(self, call: type[CliCall]) -> None:
        self.new_call = call

    def call(self, request: Request, watch: Watch) -> Reply:
        call = self.new_call(request, watch)
        reply = call.run()
        refused = reply.fault and reply.fault.kind == "transient" and not reply.usage.tokens and not call.failures
        if request.session and refused and call.exit and call.exit.ended_by == "exit":
            return self.call(replace(request, session=None), watch)  # it was killed before it saved its session
        return reply

    def login_fault(self, agent: Agent) -> str | None:
        cli, env = self.new_call, {**os.environ, **agent.env}
        if not find_program(cli.name, env):
            return f"{cli.name} is not installed. Run `{cli.install}`."
        return None if cli.has_credential(agent, env) else f"{cli.name} is not logged in. {cli.login}."


def succeeds(argv: list[str], env: dict[str, str]) -> bool:
    """Run one of a CLI's own status commands, away from any project's settings."""
    with tempfile.TemporaryDirectory() as folder:
        return supervise(argv, cwd=Path(folder), env=env, on_stdout=lambda _: None, timeout=30) == Exit(0, "exit")


def tool_use(name: object, arguments: object) -> str:
    given = mapping(arguments)
    return one_line(f"{name} {next((given[key] for key in _TOOL_SUBJECTS if key in given), '')}")


def mapping(value: object) -> Event:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Event]:
    return list(map(mapping, value)) if isinstance(value, list) else []


def simple_commands(checks: tuple[str, ...]) -> list[str]:
    """The commands of which the checks are made. The CLIs ask permission for each one by itself."""
    parts = r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^;&|\n])+"""
    commands = (part.strip() for check in checks for part in re.findall(parts, check, re.DOTALL))
    return list(dict.fromkeys(filter(None, commands)))
