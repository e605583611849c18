"""Any command as an agent."""

import os
import re
from contextlib import suppress
from pathlib import Path

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.driver import Call
from nightrail.agents.placeholders import placeholders, shell_argv
from nightrail.agents.pricing import amount, metered
from nightrail.agents.reply_text import ReplyText
from nightrail.agents.side_files import read_object
from nightrail.core.errors import ConfigError, Fault
from nightrail.core.usage import NO_USAGE, Usage
from nightrail.workspace.process import Exit

_SDK = r"(?:openai|anthropic|litellm)[\w.]*\."
_STATUS = r"\b(?:http(?:/[\d.]+)?|status|error)(?: code)?\W{1,3}"
_LOGIN = (
    rf"{_SDK}AuthenticationError|\bauthentication_error\b|\b(?:invalid|incorrect)[ _](?:x-)?api[ _-]key\b"
    rf"|\b401\W+unauthorized|{_STATUS}401\b|^(?:error: )?not logged in|credit balance is too low|insufficient_quota"
)
_RATE_LIMIT = (
    rf"{_SDK}RateLimitError|\brate[ _]limit[ _](?:error|exceeded|reached)\b|\b429\W+too many requests|{_STATUS}429\b"
)
# Traceback frames, and the failures of tests that the agent ran.
_NOT_THE_PROVIDER = r"^\s|^E\s|^FAIL|assert|expected\b(?! status)"


class UsageFile:
    """The running totals that a command writes to NIGHTRAIL_USAGE. Each figure only ever rises."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self.path = folder / "usage.json"
        self._model = model
        self._highest = dict.fromkeys(("inputTokens", "outputTokens", "costUsd"), 0.0)
        self._usage = NO_USAGE

    def read(self) -> Usage:
        figures = read_object(self.path)
        highest = {key: max(old, _figure(figures.get(key))) for key, old in self._highest.items()}
        if highest != self._highest:
            self._highest = highest
            sent, received, cost = highest.values()
            self._usage = metered(self._model, input=sent, output=received, cost=cost)
        return self._usage

    def is_unreadable(self) -> bool:
        names_a_figure = any(key in read_object(self.path) for key in self._highest)
        return not names_a_figure and self._usage == NO_USAGE and os.path.lexists(self.path)


def _figure(value: object) -> float:
    """`jq --arg` puts a number in quotes."""
    with suppress(ValueError):
        return amount(float(value) if isinstance(value, str) else value)
    return 0.0


def leftover_usage(folder: Path, model: str | None) -> Usage | None:
    """What a call that was killed along with the runner last reported."""
    usage = UsageFile(folder, model).read()
    return None if usage == NO_USAGE else usage


class ShellCall(Call):
    name = "the agent's command"
    idle_seconds = 60 * 60.0  # many commands print nothing until they end

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        self._command = request.agent.command or ""
        self._stdout = ReplyText()
        self._usage_file = UsageFile(request.folder, request.agent.model)
        self.env["NIGHTRAIL_USAGE"] = str(self._usage_file.path)
        if request.budget_usd is not None:
            self.env["NIGHTRAIL_BUDGET_USD"] = f"{request.budget_usd:.6f}".rstrip("0").rstrip(".")

    def argv(self) -> list[str]:
        request = self.request
        if not self._command.strip():
            raise ConfigError("a shell agent has nothing to run. Give it a `command`")
        if "\0" in request.prompt and "prompt" in placeholders(self._command):
            raise ConfigError("the prompt has a NUL byte, which {prompt} cannot hold. Use {prompt_file} or stdin")
        values = {"prompt": request.prompt, "prompt_file": str(request.folder / "prompt")}
        return shell_argv(self._command, {**values, "model": request.agent.model or ""})

    def stdin(self) -> Path | None:
        return None if placeholders(self._command) - {"model"} else self.request.folder / "prompt"

    def read(self, text: str) -> None:
        self._stdout.add(text)
        self.say(text)

    def poll(self) -> None:
        self.spend(self._usage_file.read())

    def conclude(self, exit: Exit) -> None:
        if self._usage_file.is_unreadable():
            self.say("\nwarning: NIGHTRAIL_USAGE holds no JSON with costUsd or tokens, so no spend was counted\n")
        if exit.ended_by == "exit" and exit.code == 0:
            self.settle(self._stdout.text())

    def too_long(self) -> Fault:
        size = len(self.request.prompt.encode(errors="replace"))
        return Fault("config", f"the prompt ({size:,} bytes) is too long for {{prompt}}. Use {{prompt_file}} or stdin")

    def unexplained(self, code: int) -> Fault:
        said = (self.stderr.strip() or self._stdout.text().strip())[-600:]
        message = f"{self.name} exited {code}" + (f": {said}" if said else "")
        if code in (126, 127):
            return Fault("config", f"{message}\nInstall the program, or correct the agent's `command`")
        last = [line for line in self.stderr.rstrip().splitlines()[-5:] if not _has(_NOT_THE_PROVIDER, line)]
        if any(_has(_LOGIN, line) for line in last):
            return Fault("auth", f"{message}\nLog that tool in, or check its key and credit")
        return Fault("rate_limit" if any(_has(_RATE_LIMIT, line) for line in last) else "transient", message)


def _has(pattern: str, line: str) -> bool:
    return bool(re.search(pattern, line, re.IGNORECASE))


class ShellAdapter:
    def call(self, request: Request, watch: Watch) -> Reply:
        try:
            return ShellCall(request, watch).run()
        except ConfigError as error:
            return Reply(fault=Fault("config", str(error)))


ADAPTER = ShellAdapter()
