"""Which ignored files the rails reach."""

import sys
from collections.abc import Callable, Iterable

from nightrail.core.globs import Globs, lineage

# Folders that tools fill, and that often carry their own ignore file.
CACHES = {
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle",
    "node_modules",
}  # fmt: skip
BUILD_OUTPUT = {"build", "coverage", "dist", "htmlcov", "target", ".next", ".nuxt", ".svelte-kit", ".turbo"}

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


def instructs_agents(path: str) -> bool:
    """Whether an agent's CLI reads this file as instructions or settings."""
    names = INSTRUCTION_FILES
    if IGNORES_CASE:
        path, names = path.casefold(), _FOLDED_FILES
    return path.rpartition("/")[2] in names or any(f"/{name}/" in f"/{path}/" for name in SETTINGS)


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/"))


def reached(
    globs: Globs, entries: Iterable[str], *, is_tracked: Callable[[str], bool], files_at: Callable[[str], list[str]]
) -> set[str]:
    """The ignored files that `globs` count. `entries` are ignored files, and ignored folders ending in `/`.

    A pattern reaches what it names. It does not reach by-products in a tracked folder that it covers,
    and its wildcards do not look into an ignored folder.
    """
    found: set[str] = set()
    if not globs:
        return found
    anchors = globs.anchors
    for entry in entries:
        path, *above = lineage(entry.rstrip("/"))
        covering = next((folder for folder in above if globs.names(folder)), None)
        if is_cache(path):  # only its very name reaches it
            named = globs.names(path) and any(path.rpartition("/")[2] in pattern for pattern in globs.patterns)
        else:
            named = globs.names(path) or bool(covering and not is_tracked(covering))
        if named:
            found.update(file for file in files_at(path) if globs.matches(file))
        elif entry.endswith("/"):
            inside = {anchor for anchor in anchors if f"{anchor}/".startswith(entry)}
            found.update(file for anchor in inside for file in files_at(anchor) if globs.matches(file))
    return found
