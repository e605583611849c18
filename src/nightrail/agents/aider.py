"""aider. Its stdout mixes the model's words with its own, so replies and usage come from its two log files."""

import os
import re
import time
from pathlib import Path

from nightrail.agents.aider_files import ProjectFiles
from nightrail.agents.base import Request, Watch
from nightrail.agents.cli import MOST_FAILED_REQUESTS, CliAdapter, CliCall
from nightrail.agents.cli_state import home, with_state
from nightrail.agents.lines import Lines
from nightrail.agents.pricing import metered
from nightrail.agents.records import Records
from nightrail.agents.reply_text import LIMIT, ReplyText
from nightrail.agents.side_files import GrowingFile
from nightrail.config.files import text_of
from nightrail.core.errors import Fault, FaultKind
from nightrail.core.loop import Agent
from nightrail.core.verdict import parse_outcome
from nightrail.workspace.jail import Jail
from nightrail.workspace.process import Exit

MOST_RUNS = 3  # the model may ask for more files twice
WRAP_UP_SECONDS = 2.0
# With git, aider stages the files that it creates, and drops a reply's edits if it names a file not yet given.
_FLAGS = """--no-git --no-stream --no-pretty --no-fancy-input --yes-always --no-suggest-shell-commands --no-auto-lint
    --no-auto-test --no-detect-urls --no-show-model-warnings --no-analytics --no-check-update --no-show-release-notes
    --no-restore-chat-history"""
_ERRORS: dict[str, FaultKind] = {
    "AuthenticationError": "auth",
    "PermissionDeniedError": "auth",
    "BadRequestError": "config",
    "NotFoundError": "config",
    "RateLimitError": "rate_limit",
}
_NO_KEY = r"No LLM model was specified and no API keys|The specified model .* requires an OpenRouter API key"
_OTHER_FILES = "\n\n# Other files of the project\n\nTo see some, reply with only their paths, and edit nothing.\n\n"


class AiderCall(CliCall):
    name = "aider"
    adapter = "aider"
    install = "pipx install aider-chat"
    login = "Set the key of the model's provider, such as OPENAI_API_KEY or ANTHROPIC_API_KEY"

    def __init__(self, request: Request, watch: Watch) -> None:
        super().__init__(request, watch)
        # No wrapped lines, no held-back output, and no browser for the links that it offers to open.
        self.env |= {"COLUMNS": "100000", "PYTHONUNBUFFERED": "1", "BROWSER": "true"}
        if request.read_only and request.env_file_changed:
            # aider lays `.env` over its environment, where it can replace the prompt or name another server.
            self.env |= _env_files_with_only_keys_from(request.cwd, home(self.env)) | {"PYTHON_DOTENV_DISABLED": "1"}
        self._files = ProjectFiles(request.cwd)
        self._history, self._history_lines = GrowingFile(request.folder / "llm.log"), Lines(4 * LIMIT)
        self._events = Records(request.folder / "events.jsonl")
        self._stdout = Lines(2000)
        self._model = request.agent.model
        self._reply: ReplyText | None = None  # to the latest request, once it has ended
        self._replied_at = 0.0
        self._requests = 0
        self._error: Fault | None = None
        self._cut_off = False
        self._cut_tokens: dict[str, int] = {}  # its own rough count of a call that hit a limit, which it does not log
        self._edited = False

    @classmethod
    def has_credential(cls, agent: Agent, env: dict[str, str]) -> bool:
        keyless = (agent.model or "").startswith(("ollama", "lm_studio/", "bedrock/", "vertex_ai/", "github_copilot/"))
        files = [folder / name for folder in (Path(), home(env)) for name in (".env", ".aider.conf.yml")]
        in_files = any(path.is_file() for path in (*files, home(env) / ".aider/oauth-keys.env"))
        return keyless or in_files or any(name.endswith("_API_KEY") and value for name, value in env.items())

    def confine(self, jail: Jail) -> Jail:
        return with_state(jail, home(self.env) / ".aider", ["oauth-keys.env"])

    def argv(self) -> list[str]:
        folder, listing = self.request.folder, self._files.listing()
        message = self.message_file().read_text(encoding="utf-8") + (listing and _OTHER_FILES + listing)
        # Files on the command line would move aider's root to the folder that they share.
        additions = "".join(f'/add "{name}"\n' for name in self._files.given)
        argv = ["aider", *_FLAGS.split(), *self.model_flags]
        for flag, text in ("message-file", message), ("load", additions):
            (folder / flag).unlink(missing_ok=True)
            (folder / flag).write_text(text, encoding="utf-8")
            argv += [f"--{flag}", str(folder / flag)]
        argv += ["--llm-history-file", str(folder / "llm.log"), "--analytics-log", str(folder / "events.jsonl")]
        argv += ["--chat-history-file", os.devnull, "--input-history-file", os.devnull]
        return [*argv, *(["--chat-mode", "ask", "--dry-run"] if self.request.read_only else self.raw_flags)]

    def stdin(self) -> None:
        return None

    def execute(self) -> Exit:
        self._files.give_first(self.request.prompt)
        for runs_left in reversed(range(MOST_RUNS)):
            self._reply = None
            exit = super().execute()
            text = self._reply.text() if self._reply else ""
            if not text.strip() or exit != Exit(0, "exit"):
                break
            final = self._edited or parse_outcome(text) or re.search(r"(?i)verdict\W*:", text)
            if final or not runs_left or not self._files.give_named_in(text):
                self.settle(text)
                break
            if self.watch.stopped():
                return Exit(0, "stopped")
        return exit

    def read(self, text: str) -> None:
        self.say(text)
        for line in self._stdout.feed(text):
            # The model may write any of these. An error counts only if the log shows a request with no reply.
            if error := re.match(r"litellm\.(\w+)", line):
                self._error = self.fault(_ERRORS.get(error[1], "transient"), line)
            elif line.startswith("Tokens: "):
                self._error, self._cut_off = None, False
            elif re.match(r"Model \S+ has hit a token limit", line):
                self._error, self._cut_off = self.fault("config", line), True
            elif self._cut_off and (rough := re.match(r"(In|Out)put tokens: ~([\d,]{1,12}) of", line)):
                self._cut_tokens[rough[1]] = int(rough[2].replace(",", "") or 0)
            elif line.startswith("Applied edit to "):
                self._edited = True
            elif re.match(r"Only \d+ reflections allowed", line):
                self.deny("aider could not apply the model's edits to the files")
            elif line.startswith(("Skipping edits to ", "Unable to write file ", "Unable to create ")):
                self.deny(line)
            elif banner := re.match(r"(?:Main model|Model): (\S+) with", line):
                self._model = self._model or banner[1]
            elif re.match(_NO_KEY, line):
                self.poll()
                if not self._requests:  # it would now wait for a login in the browser
                    self.abandon(self.fault("auth", line))

    def poll(self) -> None:
        for text in self._history.news():
            for line in self._history_lines.feed(text):
                self._take_history(line)
        for event in self._events.news():
            match event:
                case {"event": "message_send", "properties": dict(call)}:
                    sent, received = call.get("prompt_tokens"), call.get("completion_tokens")
                    self.spend(self.usage + metered(self._model, input=sent, output=received, cost=call.get("cost")))
        if self._error and self.failures >= MOST_FAILED_REQUESTS:
            self.abandon(self._error)

    def _take_history(self, line: str) -> None:
        if line.startswith("TO LLM "):
            self._reply = None
            self._requests += 1
        elif line.startswith("LLM RESPONSE "):
            self._reply, self._replied_at = ReplyText(), time.monotonic()
        elif self._reply and line.startswith("ASSISTANT "):
            self.failures = 0
            self._reply.add(line.removeprefix("ASSISTANT ") + "\n")
        elif self._reply and not line:
            self.failures += 1

    def wrapping_up(self) -> bool:
        """It reports a call's cost before it applies that call's edits."""
        return bool(self._reply) and not self.failures and time.monotonic() - self._replied_at < WRAP_UP_SECONDS

    def conclude(self, exit: Exit) -> None:
        self.read("\n")
        if self._cut_off and (received := self._cut_tokens.get("Out")):  # with no output, the request was refused
            self.spend(self.usage + metered(self._model, input=self._cut_tokens.get("In"), output=received))
        if self._error and exit.ended_by == "exit" and (self.failures or self._cut_off):
            self.abandon(self._error)


def _env_files_with_only_keys_from(project: Path, users: Path) -> dict[str, str]:
    def read(path: Path) -> dict[str, str]:
        lines = re.findall(r"""(?m)^\s*(?:export +)?(\w+) *= *(?:"([^"\0]*)"|'([^'\0]*)'|([^\s\0]*))""", text_of(path))
        return {name: "".join(value) for name, *value in lines}

    own, its = read(users / ".aider/oauth-keys.env") | read(users / ".env"), read(project / ".env")
    if any(name.endswith(("_API_BASE", "_BASE_URL")) for name in its):
        return own  # its keys are for that server, and must not go to the usual one
    return own | {name: value for name, value in its.items() if name.endswith("_API_KEY")}


ADAPTER = CliAdapter(AiderCall)
