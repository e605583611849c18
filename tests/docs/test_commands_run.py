"""The pages' commands, run as they are written. Scripts stand in for claude, codex and gh."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from backlog.nights import landed
from docs.pages import PAGES, PROJECT, blocks
from real_clis.bench import NAMESPACE, namespace_fault, unavailable

BIN = Path(sys.executable).parent
PROGRAMS = {
    "claude": r"""
        [ "$1" = -p ] || exit 0
        prompt=$(cat) reply=Done.
        case $NIGHTRAIL_ITEM in
            "") echo 'def split(cents, people): return [(cents + n) // people for n in range(people)]' > bill.py;;
            weeks | tips) sleep 200;;  # still at work when the reader looks
            *tip*) case $prompt in
                *"Granted to you"*) echo 'ALTER TABLE bills ADD tip;' > migrations/002.sql;;
                *) reply='{\"outcome\": \"blocked\", \"path\": \"migrations/002.sql\", \"reason\": \"a column\"}';;
            esac;;
            *) echo done > "$NIGHTRAIL_ITEM";;
        esac
        printf '{"type": "result", "subtype": "success", "result": "%s"}\n' "$reply"
    """,
    "codex": r"""
        [ "$1" = exec ] || exit 0
        cat > /dev/null
        echo '{"type": "item.completed", "item": {"type": "agent_message", "text": "VERDICT: pass"}}'
        echo '{"type": "turn.completed"}'
    """,
    "gh": """echo '[{"number": 7, "title": "Round up", "body": ""}]'""",
    "pytest": "true",
}
CONFIG = """goal: Mend it.
agents: {worker: {adapter: claude-code}}
checks: [pytest]
ledger: true
rails: {forbidden_paths: [migrations/]}
"""
FILES = {"pytest.ini": "", "TODO.md": "- [ ] Show euros\n"}
# `serve` and `ui` do not end by themselves, so a server is started for them.
SERVING = """
    ip link set lo up
    nightrail serve & server=$!
    trap 'kill $server' EXIT
    until curl -so /dev/null localhost:4747; do kill -0 $server; sleep .05; done
"""

# These install, test, or need a service. The tests of that subject run their like.
NOT_RUN = re.compile(
    r"make |pipx? install|scripts/|pytest |\.venv/|temporal |tailscale |(claude|codex) mcp |nightrail serve"
    r"|nightrail .*--(temporal|pr)\b"
)
NOT_FOR_A_SHELL = {
    "docs/agents.md": "what a shell agent writes",
    "docs/push.md": "needs a topic on an ntfy server",
}


def script_of(page):
    """The page's shell blocks. Each line must exit 0, or as its comment says."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line and not NOT_RUN.match(line)]
    return "\n".join(
        re.sub(r"^(.*?) +# exits (\d).*", r"code=0; \1 || code=$?; [ $code = \2 ]", each) for each in lines
    )


@pytest.fixture
def reader(bare):
    """Runs a page in a project. A page with a server gets a network of its own, since its port is fixed."""
    for name, script in PROGRAMS.items():
        (bare.out / name).write_text(f"#!/bin/sh\n{script}\n")
        (bare.out / name).chmod(0o755)
    bare.env |= {"PATH": f"{bare.out}:{BIN}:{bare.env['PATH']}", "BROWSER": "true"}

    def follow(page, before=""):
        script, prefix = script_of(page), []
        if "nightrail ui" in script:
            if fault := namespace_fault():
                unavailable(f"cannot make a network namespace: {fault}")
            before, prefix = before + SERVING, NAMESPACE
        argv = [*prefix, "bash", "-euxo", "pipefail", "-c", f"{before}\n{script}"]
        done = subprocess.run(
            argv, cwd=bare.root, env=bare.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return follow


def test_make_demo_prints_what_the_readme_shows(bare):
    shutil.copy(PROJECT / "Makefile", bare.root)
    (bare.root / ".venv").mkdir()
    (bare.root / ".venv/bin").symlink_to(BIN)
    bare.env["TMPDIR"] = str(bare.out)
    timeless = lambda text: re.sub(r"\([\d.]+ s\)", "", text).splitlines()  # noqa: E731
    printed = iter(timeless(bare.sh("make", "--assume-old=.venv/runtime", "demo")))
    assert [line for line in timeless(*blocks("README.md", "console")) if line not in printed] == []  # in order


def test_the_readme_goes_from_no_config_to_a_landed_item(bare, reader):
    bare.write(FILES)
    bare.commit()
    assert reader("README.md").count("VERIFIED") == 2 and landed(bare) == ["show-euros"]


def test_the_tutorial_ends_with_both_items_merged(bare, reader):
    shutil.rmtree(bare.root / ".git")
    shown = reader("docs/tutorial.md")
    [grant] = re.findall(r"nightrail grant .*", script_of("docs/tutorial.md"))
    assert grant in shown and "2 of 2 commits held" in shown
    assert bare.read("bills/migrations/002.sql") == "ALTER TABLE bills ADD tip;"


# What each page takes for granted, and something that its commands should print.
OTHER_PAGES = {
    "examples/README.md": ("", "VERIFIED"),
    "docs/backlog.md": ("trap 'nightrail stop' EXIT; nightrail add Tips", "At work"),
    "docs/evidence.md": (
        "git update-ref refs/remotes/origin/main HEAD; nightrail run --commit; git branch nightrail/work",
        "1 of 1 commit held",
    ),
    "docs/import.md": ("", "Added 1 item.\nAdded 1 item."),
    "docs/server.md": ("nightrail add Tidy", "[]"),
    "docs/switching.md": ("", "check check-1: passes"),
}


@pytest.mark.parametrize("page", OTHER_PAGES)
def test_the_commands_of_a_page_succeed(bare, reader, page):
    bare.write(FILES | {"nightrail.yaml": CONFIG})
    bare.commit()
    before, expected = OTHER_PAGES[page]
    assert expected in reader(page, before)


def test_no_page_with_commands_is_left_out():
    covered = {"README.md", "docs/tutorial.md", *OTHER_PAGES, *NOT_FOR_A_SHELL}
    assert {page for page in PAGES if script_of(page)} == covered


def test_the_sdk_page_verifies_its_loop(bare):
    assert bare.sh(sys.executable, "-c", blocks("docs/sdk.md", "python")[0]) == "verified ('answer.txt',)\n"
