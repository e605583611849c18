"""The demo's repository."""

import json
import shlex
import sys
from pathlib import Path

from nightrail.workspace.git import Git

BILL = '''"""Splitting a bill."""


def split(cents, people):
    """Each person's share, in cents."""
    return [cents // people] * people
'''

TESTS = """import unittest

from bill import split


class Split(unittest.TestCase):
    def test_an_even_bill(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split(1001, 3)), 1001)

    def test_shares_differ_by_a_cent_at_most(self):
        shares = split(1001, 3)
        self.assertLessEqual(max(shares) - min(shares), 1)
"""

CONFIG = """name: demo
goal: Splitting a bill loses cents. Mend it, so that the tests pass.
agents:  # scripts, not models
  scripted-worker: {{adapter: shell, command: {worker}}}
  scripted-critic: {{adapter: shell, command: {critic}}}
graph:
  fix: {{role: executor, agent: scripted-worker}}
  tests: {{role: tester, after: fix, run: {tests}}}
  review: {{role: critic, agent: scripted-critic, of: fix, after: tests}}
protect: tests
rails:
  max_iterations: 3
  max_cost_usd: 1
  forbidden_paths: [migrations/]
"""


def create(root: Path) -> None:
    agent = [sys.executable, "-I", "-S", str(Path(__file__).with_name("agent.py"))]
    commands = {
        "worker": [*agent, "worker"],
        "critic": [*agent, "critic"],
        "tests": [sys.executable, "-m", "unittest", "test_bill"],
    }
    files = {
        "bill.py": BILL,
        "test_bill.py": TESTS,
        "migrations/001_bills.sql": "CREATE TABLE bills (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL);\n",
        ".gitignore": "__pycache__/\n",
        "nightrail.yaml": CONFIG.format(
            **{name: json.dumps(shlex.join(words), ensure_ascii=False) for name, words in commands.items()}
        ),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    identity = {f"GIT_{who}_{what}": "nightrail" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    git = Git(root, {"GIT_CONFIG_GLOBAL": "/dev/null", **identity})
    git.run("init", "-q", "-b", "main")
    git.run("config", "user.name", "Demo")
    git.run("config", "user.email", "demo@nightrail.invalid")
    git.run("config", "commit.gpgSign", "false")
    git.run("add", "-A")
    git.run("commit", "-q", "-m", "Split a bill")
