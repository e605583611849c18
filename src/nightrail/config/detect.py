"""Which agents are installed, and which commands check a project."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from nightrail.config.detect_python import python_checks, python_tool
from nightrail.config.files import text_of
from nightrail.core.loop import Agent, Check

PROGRAMS = {  # best worker first
    "claude-code": "claude",
    "codex": "codex",
    "copilot-cli": "copilot",
    "gemini": "gemini",
    "opencode": "opencode",
    "aider": "aider",
    "antigravity": "agy",
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NODE_SCRIPTS = ("typecheck", "type-check", "lint", "test")  # the quickest first
_IDLE_COMMAND = re.compile(r"""echo\b("[^"]*"|'[^']*'|[^"'&|;])*|exit \d+|true|:|&&|;|\s""")


def installed_agents() -> list[str]:
    return [adapter for adapter, program in PROGRAMS.items() if shutil.which(program)]


def none_installed() -> str:
    *others, last = PROGRAMS.values()
    return f"found none of {', '.join(others)} and {last}"


def agent_named(given: str) -> Agent:
    """An agent as a command line names it: ADAPTER or its program, either with :MODEL, or a shell command."""
    name, _, model = given.partition(":")
    if " " in name or "/" in name:
        return Agent(adapter="shell", command=given)
    adapters = {program: adapter for adapter, program in PROGRAMS.items()}
    return Agent(adapter=adapters.get(name, name), model=model or None)


def detect_checks(root: Path) -> list[Check]:
    """The project's checks, each with a name of its own. Nothing is run to find them."""
    checks = [*python_checks(root), *_node(root), *_go(root), *_rust(root)]
    # A Makefile's target mostly wraps one of the above, which would then run twice.
    if not any(map(runs_tests, checks)):
        checks += _make(root)
    if (root / ".pre-commit-config.yaml").is_file():
        tool = python_tool(root, "pre-commit")
        # Many projects run it only in CI.
        if tool != "pre-commit" or shutil.which(tool):
            new_files = f"git ls-files -zo --exclude-standard | xargs -0r {tool} run --files"  # git does not know them
            checks.append(Check(name="pre-commit", run=f"{tool} run --all-files && {new_files}"))
    return checks


def runs_tests(check: Check) -> bool:
    """Whether a detected check runs tests, unlike a linter."""
    return (check.name or "").endswith(("test", "tests", "make-check"))


def _node(root: Path) -> Iterator[Check]:
    try:
        package = json.loads(text_of(root / "package.json"))
    except ValueError:
        return
    if not isinstance(package, dict) or not isinstance(scripts := package.get("scripts"), dict):
        return
    manager = str(package.get("packageManager")).partition("@")[0]
    if manager not in ("npm", *_NODE_LOCKS.values()):
        manager = next((tool for lock, tool in _NODE_LOCKS.items() if (root / lock).is_file()), "npm")
    for name in _NODE_SCRIPTS:
        script = scripts.get(name)
        if isinstance(script, str) and _can_judge(script):
            # Without CI, vitest and react-scripts may wait for changes instead of ending.
            yield Check(name=name, run=f"{'CI=true ' if name == 'test' else ''}{manager} run {name}")


def _can_judge(script: str) -> bool:
    """npm's placeholder always fails, and a script that only prints, or ends in `|| true`, never does."""
    return bool(_IDLE_COMMAND.sub("", script)) and not re.search(r"(\|\||;)\s*(true|:|exit 0)\s*$", script)


def _go(root: Path) -> Iterator[Check]:
    if (root / "go.mod").is_file():
        yield Check(name="go-vet", run="go vet ./...")
        yield Check(name="go-test", run="go test ./...")


def _rust(root: Path) -> Iterator[Check]:
    if manifest := text_of(root / "Cargo.toml"):
        yield Check(name="cargo-test", run="cargo test --workspace" if "[workspace]" in manifest else "cargo test")


def _make(root: Path) -> list[Check]:
    makefile = next(filter(None, (text_of(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
    targets = " ".join(re.findall(r"(?m)^(\w[\w .-]*)::?(?![:=])", makefile)).split()
    return [Check(name=f"make-{name}", run=f"make {name}") for name in ("test", "tests", "check") if name in targets][
        :1
    ]
