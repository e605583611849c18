"""A model on an Ollama server. It has no tools: it answers, and that is all.

This uses the server's API because `ollama run` cuts a long prompt without a word, and a review must see all of it.
"""

import json
import re
import sys
from argparse import ArgumentError, ArgumentParser
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from nightrail.agents.base import Reply, Request, Watch
from nightrail.agents.cli import JsonCall, mapping
from nightrail.agents.error_text import error_kind
from nightrail.agents.lines import Event
from nightrail.agents.pricing import CHARS_PER_TOKEN, amount
from nightrail.agents.reply_text import ReplyText, printable
from nightrail.agents.side_files import json_object
from nightrail.core.errors import ConfigError, Fault
from nightrail.core.injection import fence
from nightrail.core.loop import Agent
from nightrail.core.usage import Usage
from nightrail.workspace.process import Exit

ROOM_TO_ANSWER = 8192  # tokens
MOST_DIFF_BYTES = 4_000_000  # a million tokens
_PORTS = {"": 11434, "http": 80, "https": 443}
_REPORT_EVERY = 200  # pieces of an answer, since each report is a line in the journal


def server_url(env: Mapping[str, str]) -> str:
    """OLLAMA_HOST, in each form that ollama takes: a host, a port or both, with or without a scheme."""
    given = env.get("OLLAMA_HOST", "").strip().strip("\"'")
    try:
        url = urlsplit(given if "://" in given else f"//{given}")
        host, port = url.hostname or "127.0.0.1", url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):
        raise ConfigError(f'OLLAMA_HOST is "{given}". Set it to HOST:PORT, or to an http or https address') from None
    return f"{url.scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}{url.path.rstrip('/')}"


def _named_diffs(request: Request) -> Iterator[str]:
    """A prompt holds only the start of a long diff, and names a file that this model has no tool to open."""
    for path in (path for folder in request.readable for path in folder.glob("*.diff") if str(path) in request.prompt):
        if path.stat().st_size > MOST_DIFF_BYTES:
            raise ConfigError("the diff is too long for ollama to see whole. Review it with an agent that has tools")
        yield "\n\n" + fence(f"the file {path}", path.read_bytes().decode(errors="replace"))


class OllamaCall(JsonCall):
    name = "ollama"
    adapter = "ollama"
    install = "ollama serve"
    login = "Run `ollama signin`"
    route = "/api/chat"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        if not request.agent.model:
            raise ConfigError("an ollama agent needs a `model`. `ollama list` shows those that you have")
        self._url = server_url(self.env)
        self._prompt = printable(request.prompt + "".join(_named_diffs(request)))
        self._text = ReplyText()
        self._pieces = 0
        self._remote = bool(re.search(r"[:-]cloud$", request.agent.model))

    def jail(self) -> None:
        """Nothing runs here but our own request."""

    def argv(self) -> list[str]:
        return [sys.executable, "-I", "-S", str(Path(__file__).with_name("http_post.py")), self._url + self.route]

    def stdin(self) -> Path:
        path = self.request.folder / "request.json"
        path.write_text(json.dumps({"model": self.request.agent.model, **self.body()}))
        return path

    def body(self) -> Event:
        prompt = self._prompt
        # Code takes more tokens than prose. A power of two, because each new size loads the model again.
        fitting = 1 << (len(prompt.encode()) // 3 + ROOM_TO_ANSWER).bit_length()
        chosen = self.env.get("OLLAMA_CONTEXT_LENGTH", "")
        options = {"num_ctx": int(chosen) if chosen.isdecimal() and int(chosen) else fitting}
        whole = {"truncate": False, "shift": False}
        return {"messages": [{"role": "user", "content": prompt}], "options": options, **whole, **self._raw_fields()}

    def _raw_fields(self) -> Event:
        """Those flags of `ollama run` that are fields of a request."""
        parser = ArgumentParser(add_help=False, exit_on_error=False, allow_abbrev=False)
        parser.add_argument("--think", nargs="?", const=True, type=lambda v: {"true": True, "false": False}.get(v, v))
        parser.add_argument("--format")
        parser.add_argument("--keepalive", dest="keep_alive")
        try:
            fields, unknown = parser.parse_known_args(self.raw_flags)
        except ArgumentError as error:
            raise ConfigError(f"ollama's raw flags: {error}") from None
        if unknown:
            raise ConfigError(f"ollama's raw flags are --think, --format and --keepalive. Remove {unknown[0]}")
        return {key: value for key, value in vars(fields).items() if value is not None}

    def take(self, event: Event) -> None:
        if "error" in event:
            self.settle(self._failure(event))
            return
        self._remote = self._remote or bool(event.get("remote_host"))
        piece = str(mapping(event.get("message")).get("content") or "")
        self._text.add(piece)
        self.say(piece)
        self._pieces += 1
        if event.get("done"):
            self._count(amount(event.get("prompt_eval_count")), amount(event.get("eval_count")))
            cut = event.get("done_reason") == "length"
            self.settle(Fault("transient", "ollama: the answer outgrew the context") if cut else self._text.text())
            self._pieces = 0
        elif self._pieces % _REPORT_EVERY == 1:
            self._count()

    def conclude(self, exit: Exit) -> None:
        super().conclude(exit)
        if self._pieces:  # it was cut off
            self._count()

    def _count(self, sent: float = 0, received: float = 0) -> None:
        """Until the server gives its counts, a piece stands for a token. Only a model that it runs itself is free."""
        sent, received = int(sent or len(self._prompt) / CHARS_PER_TOKEN), int(received or self._pieces)
        self.spend(Usage(sent, 0, received, unpriced_tokens=sent + received if self._remote else 0))

    def _failure(self, event: Event) -> Fault:
        message = str(json_object(str(event["error"])).get("error") or event["error"])
        if event.get("unreachable"):
            cure = "Run `ollama serve`, or set OLLAMA_HOST"
            return Fault("config", f"ollama does not answer at {self._url} ({message}). {cure}")
        if event.get("status") == 404:
            return Fault("config", f"ollama: {message}. Run `ollama pull {self.request.agent.model}`")
        if re.search(r"context (length|size|window)|more system memory", message):
            return Fault("config", f"ollama: {message}. Choose another model, or set OLLAMA_CONTEXT_LENGTH")
        return self.fault("config" if event.get("status") == 400 else error_kind(message, event.get("status")), message)


class _Look(OllamaCall):
    """Asks whether the server has the model, which loads nothing."""

    route = "/api/show"

    def body(self) -> Event:
        return {}

    def take(self, event: Event) -> None:
        self.settle(self._failure(event) if "error" in event else "")


class _Unwatched:
    def output(self, text: str) -> None: ...

    def spent(self, usage: Usage) -> None: ...

    def stopped(self) -> bool:
        return False


class OllamaAdapter:
    def call(self, request: Request, watch: Watch) -> Reply:
        return _attempt(OllamaCall, request, watch)

    def login_fault(self, agent: Agent) -> str | None:
        with TemporaryDirectory() as folder:
            request = Request(agent=agent, prompt="", cwd=Path(folder), folder=Path(folder), timeout=10)
            fault = _attempt(_Look, request, _Unwatched()).fault
        return fault.message if fault else None


def _attempt(call: type[OllamaCall], request: Request, watch: Watch) -> Reply:
    try:
        return call(request, watch).run()
    except ConfigError as error:
        return Reply(fault=Fault("config", str(error)))


ADAPTER = OllamaAdapter()
