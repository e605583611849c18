"""Which files an agent's CLI takes as instructions or settings, so that a worker could steer its reviewer by them."""

import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Mapping

from nightrail.core.change import Read, read_text
from nightrail.core.globs import Globs, lineage
from nightrail.core.loop import Agent

INSTRUCTION_FILES = {
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", ".mcp.json",
    ".aider.conf.yml", ".aider.model.settings.yml", ".aider.model.metadata.json",
    ".geminiignore", "CONTEXT.md", "opencode.json", "opencode.jsonc",
}  # fmt: skip
IGNORES_CASE = sys.platform == "darwin"  # where a CLI that opens CLAUDE.md gets claude.md
_FOLDED_FILES = {name.casefold() for name in INSTRUCTION_FILES}
SETTINGS = (
    *(f".claude/{name}" for name in ("settings.json", "settings.local.json", "agents", "commands", "hooks", "rules")),
    *(f".github/{name}" for name in ("copilot-instructions.md", "agents", "copilot", "hooks", "instructions")),
    *(".claude/skills", ".github/skills", ".github/mcp.json", ".agents", ".codex", ".gemini", ".opencode", ".agent"),
    *(f"{at}/{name}" for at in ("_agent", "_agents") for name in ("rules", "skills", "hooks.json", "mcp_config.json")),
)
# git pathspecs for those that can name more
IMPORTERS = ("*.md", "*.aider.conf.yml", "*opencode.json*", "*.gemini/settings.json", "*.codex/config.toml")
_IMPORT = r"(?<![^\W_])(?<!`)@((?:\\ |[^\s\\#])+)"
_FENCED = r"(?ms)^ {0,3}(`{3,}+)[^`\n]*+$.*?(?:^ {0,3}\1`*+\s*?$|\Z)"
_READERS = r"\b(?:aider|agy|claude|codex|copilot|gemini|opencode)\b"
_LISTED = r"[^\s\"',:\[\]]+\.(?:mdc?|rst|txt)\b"  # as in aider's `read` and opencode's `instructions`


def instructs_agents(path: str) -> bool:
    """Whether an agent's CLI reads this file as instructions or settings."""
    names = INSTRUCTION_FILES
    if IGNORES_CASE:
        path, names = path.casefold(), _FOLDED_FILES
    return path.rpartition("/")[2] in names or any(f"/{name}/" in f"/{path}/" for name in SETTINGS)


def follows_imports(agent: Agent, read: Read) -> bool:
    """A script that reviews, and starts no agent's CLI, needs the files as the work left them."""
    if agent.adapter != "shell" or agent.fallback or not agent.command:
        return True
    scripts = (read_text(read, word) for word in re.findall(r"[^\s'\";&|()<>]+", agent.command))
    return any(re.search(_READERS, text) for text in (agent.command, *scripts))


def instructions_from(sources: Iterable[str], read: Read, links: Mapping[str, str]) -> Callable[[str], bool]:
    """Like `instructs_agents`, but true also of what those among `sources` import, list or link to."""
    pending = list(filter(instructs_agents, sources))
    known, listed = set(pending), set()
    while pending:
        name = pending.pop()
        real = links.get(name, name)
        text = (read(real) or b"").decode(errors="replace")
        folders = {posixpath.dirname(name), posixpath.dirname(real)}
        if instructs_agents(name) and not name.lower().endswith(".md"):
            listed |= _below({*folders, ""}, re.findall(_LISTED, text))
            continue
        words = [word.replace("\\ ", " ") for word in re.findall(_IMPORT, re.sub(_FENCED, "", text))]
        imported = _below(folders, [*words, *(word.rstrip(".,:;!?)]*_\"'") for word in words)]) - known
        known |= imported
        pending += imported
    globs, leading = Globs(listed), dict[str, list[str]]()
    for link, target in links.items():
        leading.setdefault(target, []).append(link)

    def instructs(path: str) -> bool:
        aliases = (link + path[len(above) :] for above in lineage(path) for link in leading.get(above, ()))
        return any(name in known or instructs_agents(name) or globs.matches(name) for name in (path, *aliases))

    return instructs


def _below(folders: Iterable[str], names: list[str]) -> set[str]:
    return {posixpath.normpath(posixpath.join(folder, name)) for folder in folders for name in names if name}
