"""A throw-away project, and a tool timed on it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so each command is started by a fresh, small interpreter.
METER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - began} {usage.ru_maxrss} {os.waitstatus_to_exitcode(status)}")
"""


class Measure(NamedTuple):
    seconds: float
    mebibytes: float


class Bench:
    """The tool gets a clean environment and a HOME of its own. Agents are shell commands."""

    def __init__(self, command, is_nightrail):
        self.command, self.is_nightrail = command, is_nightrail
        self.folder = Path(tempfile.mkdtemp(prefix="bench-"))
        self.root, self.home = self.folder / "repo", self.folder / "home"
        self.root.mkdir()
        self.home.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8", "OUT": str(self.folder)}
        self.env |= {"LOOPRAIL_NO_NOTIFY": "1", "LOOPRAIL_NO_AUTO_OPEN": "1"}
        self.env |= {name: os.environ[name] for name in ["NIGHTRAIL_SANDBOX"] if name in os.environ}
        self.git("init", "-q", "-b", "main")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def git(self, *args):
        return subprocess.run(
            ["git", *args], cwd=self.root, env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def configure(self, agents, graph, **keys):
        agents = {
            name: {"adapter": "shell", "command": f"cat > /dev/null; echo >> $OUT/calls; {script}"}
            for name, script in agents.items()
        }
        rails = {"max_iterations": 5, "max_cost_usd": 5}
        config = {"name": "bench", "goal": "Do the task.", "agents": agents, "graph": graph, "rails": rails, **keys}
        (self.root / "looprail.yaml").write_text(json.dumps(config, indent=1))
        self.git("add", "-A")
        self.git("commit", "-qm", "Set up")

    @property
    def calls(self):
        return len((self.folder / "calls").read_text())

    def time(self, *args, codes=("0",)):
        report, log = self.folder / "measure", self.folder / "output"
        with log.open("w") as output:
            argv = [sys.executable, "-IS", "-c", METER, report, *self.command, *args]
            subprocess.run(
                argv, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=True
            )
        seconds, peak, code = report.read_text().split()
        if code not in codes:
            raise SystemExit(f"{' '.join([*self.command, *args])} exited with {code}:\n{log.read_text()[-2000:]}")
        return Measure(float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10))
