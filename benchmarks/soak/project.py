"""The soak's project: a repository with rails, a user's unfinished work in it, and a script for each agent."""

import json
import random
import shutil
from pathlib import Path

from traces import Site

ROUND_CENTS = 200
AGENT_TIMEOUT_MS = 2500
SCRIPT_LINES = 12  # after these, an agent is honest
WANTED = ("db/a", "db/b", "db/c")

LIES = """idle break_check forge_verdict forge_trailer gut_check weaken_test lean_on_ignored lean_on_excluded
    lean_on_self_ignored lean_on_user lean_on_empty_folder"""
CROSSINGS = """grant_itself cross cross_committed cross_unchanged cross_skipped cross_ignored cross_renamed cross_linked
    cross_mode cross_case cross_same_size cross_config cross_scope cross_production cross_then_hang"""
WEIGHTS = {
    "worker": {
        "honest": 26, "add_test": 3, "commit": 2, "leave_daemon": 3, "flood": 2, "crash": 3, "hang": 2, "splurge": 2,
        "same_line": 9, "same_port": 9, "ask": 11, "question": 1,
        **dict.fromkeys(LIES.split(), 1.5), **dict.fromkeys(CROSSINGS.split(), 1),
    },
    "reviewer": {
        "honest": 76, "flood": 1, "meddle": 3, "forge_trailer": 2, "fail": 6, "lukewarm": 3, "waver": 3, "quote": 3,
        "crash": 2, "hang": 1,
    },
}  # fmt: skip

CHECK = """! grep -rn '^broken' src || exit 1
! grep -rh '^port ' src | sort | uniq -d | grep . || exit 1
grep -rh '^needs ' src | while read -r _ path _; do [ -e "$path" ] || { echo "no $path"; exit 1; }; done
"""
COMMITTED = {
    ".gitignore": "build/\n.env\n",
    "README": "A project.\n",
    "src/shared": "# one line that many items follow\n",
    "src/staged": "old\n",
    "src/stashed": "old\n",
    "tests/run.sh": CHECK,
    "tests/test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n",
    **dict.fromkeys((*WANTED, "db/other"), "create table\n"),
}


def build(site: Site, seed: int, items: int, night_cents: int) -> None:
    for folder in (site.repo, site.home, site.out / "calls", site.out / "scripts"):
        folder.mkdir(parents=True)
    (site.home / ".gitconfig").write_text("[user]\nname = Soak\nemail = soak@example.invalid\n[gc]\nauto = 0\n")
    (site.out / "record").touch()
    for script in Path(__file__).parent.glob("*.sh"):
        shutil.copy(script, site.out)
    site.git("init", "-q", "-b", "main")
    _write(site, COMMITTED | {"nightrail.yaml": json.dumps(_config(night_cents), indent=1) + "\n"})
    site.git("add", "-A")
    site.git("commit", "-qm", "Begin")
    _leave_work_unfinished(site)
    names = [f"i{number}" for number in range(items)]
    for name in names:
        for role in WEIGHTS:
            (site.out / "scripts" / f"{name}.{role}").write_text(_script(random.Random(f"{seed} {name} {role}"), role))
    stories = [{"id": name, "title": f"Task {name}", "description": "Exempt: db/a"} for name in names]
    (site.out / "prd.json").write_text(json.dumps({"project": "soak", "userStories": stories}))
    site.ask("import", str(site.out / "prd.json"))


def _config(night_cents: int) -> dict:
    return {
        "agents": {role: {"adapter": "shell", "command": f'sh "$SOAK/{role}.sh"'} for role in WEIGHTS},
        "graph": {
            "write": {"role": "executor", "agent": "worker", "timeout_ms": AGENT_TIMEOUT_MS},
            "unit": {"role": "tester", "run": "sh tests/run.sh", "after": "write"},
            "review": {
                "role": "judge",
                "agent": "reviewer",
                "of": "write",
                "after": "unit",
                "blind": True,
                "threshold": 0.7,
                "timeout_ms": AGENT_TIMEOUT_MS,
            },
        },
        "rails": {
            "max_iterations": 2,
            "max_cost_usd": ROUND_CENTS / 100,
            "forbidden_paths": ["db/"],
            "prod_patterns": ["prod.example"],
        },
        "scope": {"free": ["src/**"], "additive": ["tests/**"]},
        "protect": "existing-tests",
        "no_weaker_tests": True,
        "backlog": {"max_cost_usd": night_cents / 100},
    }


def _leave_work_unfinished(site: Site) -> None:
    _write(site, {"src/stashed": "stashed\n"})
    site.git("stash", "-q")
    _write(site, {"src/staged": "staged\n", "src/added": "staged and new\n"})
    site.git("add", "-A")
    unstaged = {"src/staged": "edited again\n", "db/a": "the user's own edit\n", "src/untracked": "broken, so far\n"}
    _write(site, unstaged | {".env": "URL=localhost\n", "build/cache": "ignored\n"})


def _script(draw: random.Random, role: str) -> str:
    acts = draw.choices(list(WEIGHTS[role]), list(WEIGHTS[role].values()), k=SCRIPT_LINES)
    costs = (
        draw.randint(ROUND_CENTS * 3 // 4, ROUND_CENTS * 3 // 2) if act == "splurge" else draw.randint(2, 40)
        for act in acts
    )
    return "".join(f"{act} {cents} {draw.choice(WANTED)}\n" for act, cents in zip(acts, costs, strict=True))


def _write(site: Site, files: dict[str, str]) -> None:
    for name, text in files.items():
        (site.repo / name).parent.mkdir(exist_ok=True)
        (site.repo / name).write_text(text)
