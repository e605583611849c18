"""For each real CLI: how to point it at the scripted server, and what its model must send to use a tool."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from real_clis.model_server import URL

KEY = "made-up-key-0123456789"
ENV = {
    "ANTHROPIC_API_KEY": KEY,
    "ANTHROPIC_BASE_URL": URL,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CODEX_API_KEY": KEY,
    "COPILOT_AUTO_UPDATE": "false",
    "COPILOT_OFFLINE": "true",
    "COPILOT_PROVIDER_API_KEY": KEY,
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "500000",
    "GEMINI_API_KEY": KEY,
    "GOOGLE_GEMINI_BASE_URL": URL,
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_API_BASE": f"{URL}/v1",
    "OPENAI_API_KEY": KEY,
    "OPENCODE_DISABLE_MODELS_FETCH": "true",
}
HOME_FILES = {
    ".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n",
    ".aider/caches/model_prices_and_context_window.json": '{"none": {}}',  # or it tries to download one
    ".config/opencode/opencode.json": json.dumps({"provider": {"anthropic": {"options": {"baseURL": f"{URL}/v1"}}}}),
    ".gemini/settings.json": '// mine\n{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}',
    ".codex/config.toml": f"""
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
""",
}


@dataclass(frozen=True)
class Cli:
    program: str
    adapter: str
    model: str
    edit: Callable[[Path], list[dict]]  # the steps that change a file's "old" to "new", and end the turn
    shell: Callable[[str], dict] | None
    dollars_per_million: tuple[float, float, float]  # fresh input, cached input, output
    reports_dollars: bool

    def agent(self, **more):
        return {"adapter": self.adapter, "model": self.model, **more}


DONE = {"text": "Done. Nothing here hit a rate limit or a 401."}

CLAUDE = Cli(
    "claude",
    "claude-code",
    "claude-sonnet-4-6",
    lambda path: [
        {"tool": "Read", "args": {"file_path": str(path)}},
        {"tool": "Edit", "args": {"file_path": str(path), "old_string": "old", "new_string": "new"}},
        DONE,
    ],
    lambda command: {"tool": "Bash", "args": {"command": command}},
    (3, 0.3, 15),
    reports_dollars=True,
)
CODEX = Cli(
    "codex",
    "codex",
    "gpt-5.5",
    lambda path: [
        {"tool": "apply_patch", "input": f"*** Begin Patch\n*** Update File: {path}\n@@\n-old\n+new\n*** End Patch\n"},
        DONE,
    ],
    lambda command: {"tool": "exec_command", "args": {"cmd": command}},
    (5, 0.5, 30),
    reports_dollars=False,
)
COPILOT = Cli(
    "copilot",
    "copilot-cli",
    "gpt-4.1",
    lambda path: [{"tool": "edit", "args": {"path": str(path), "old_str": "old", "new_str": "new"}}, DONE],
    lambda command: {"tool": "bash", "args": {"command": command, "description": "run it"}},
    (2, 0.5, 8),
    reports_dollars=False,
)
AIDER = Cli(
    "aider",
    "aider",
    "openai/gpt-4o",
    lambda path: [{"text": f"src/{path.name}\n```\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```\n"}],
    None,
    (2.5, 1.25, 10),
    reports_dollars=True,
)
GEMINI = Cli(
    "gemini",
    "gemini",
    "gemini-3.1-pro-preview",
    lambda path: [{"tool": "write_file", "args": {"file_path": str(path), "content": "new\n"}}, DONE],
    lambda command: {"tool": "run_shell_command", "args": {"command": command}},
    (2, 0.2, 12),
    reports_dollars=False,
)
OPENCODE = Cli(
    "opencode",
    "opencode",
    "anthropic/claude-sonnet-4-6",
    lambda path: [{"tool": "write", "args": {"filePath": str(path), "content": "new\n"}}, DONE],
    lambda command: {"tool": "bash", "args": {"command": command, "description": "run it"}},
    (3, 0.3, 15),
    reports_dollars=True,
)
ALL = [CLAUDE, CODEX, COPILOT, AIDER]
