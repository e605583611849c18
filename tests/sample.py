"""A throw-away repository, and nightrail run on it as a user would. Agents are shell scripts."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from warm import run_warm

PASS = "echo 'VERDICT: pass'; echo 'SCORE: 0.9'; echo 'EVIDENCE: looks right'"
FAIL = "echo 'VERDICT: fail'; echo 'EVIDENCE: looks wrong'"
NIGHTRAIL = [sys.executable, "-m", "nightrail"]
USUAL = {"PATH", "HOME", "LANG", "NIGHTRAIL_SANDBOX", "OUT"}


def writer(agent="worker", **keys):
    return {"role": "executor", "agent": agent, **keys}


def check(run, after="fix", **keys):
    return {"role": "tester", "run": run, "after": after, **keys}


def review(agent="critic", of="fix", **keys):
    return {"role": "critic", "agent": agent, "of": of, **keys}


def spends(dollars, **more):
    return f"echo '{json.dumps({'costUsd': dollars, **more})}' > \"$NIGHTRAIL_USAGE\"; "


def until(path):
    """Shell that waits for a file, and fails if it does not come."""
    return f"i=0; until [ -e {path} ]; do i=$((i+1)); [ $i -lt 400 ] || exit 1; sleep .05; done; "


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


class Sample:
    def __init__(self, folder: Path, sandboxed: bool, name="repo", git=True):
        self.root, self.home, self.out = folder / name, folder / "home", folder / "out"
        self.sandboxed = sandboxed
        for path in (self.root, self.home, self.out):
            path.mkdir(exist_ok=True, parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "NIGHTRAIL_SANDBOX": "required" if sandboxed else "off",
            "OUT": str(self.out),
        }
        self.processes = []
        self.has_git = git
        if git:
            self.git("init", "-q", "-b", "main")

    def git(self, *args):
        return self.sh("git", *args)

    def sh(self, *argv):
        done = subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        path = self.root / name
        return path.read_text().strip() if path.exists() else None

    def commit(self):
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", "set up")

    def agent(self, name, script, **keys):
        """The script has $n, the number of this call, and $prompt, a file."""
        counting = f'n=1; until mkdir "$OUT/{name}.$n" 2>/dev/null; do n=$((n+1)); done; prompt="$OUT/{name}.$n/prompt"'
        (self.out / f"{name}.sh").write_text(f'{counting}; cat > "$prompt"\n{script}\n')
        return {"adapter": "shell", "command": f'sh "$OUT/{name}.sh"', **keys}

    def setup(self, agents, graph=None, files=(), rails=(), commit=True, **keys):
        """Write the config. An agent is a script, or a whole definition."""
        agents = {name: self.agent(name, each) if isinstance(each, str) else each for name, each in agents.items()}
        rails = {"max_iterations": 4, "max_cost_usd": 5, **dict(rails)}
        config = {"goal": "Do the task.", "agents": agents, "rails": rails, **keys} | (
            {"graph": graph} if graph else {}
        )
        self.write({"nightrail.yaml": json.dumps(config, indent=1), **dict(files)})
        if commit and self.has_git:
            self.commit()

    def simple(self, worker, run="true", rails=(), **keys):
        """One worker, one check that counts its runs, one pass."""
        checks = [{"name": "unit", "run": f'echo >> "$OUT/checked"; {run}'}]
        self.setup({"worker": worker}, checks=checks, rails={"max_iterations": 1, **dict(rails)}, **keys)

    def amend(self, change):
        config = json.loads(self.read("nightrail.yaml"))
        change(config)
        self.write({"nightrail.yaml": json.dumps(config)})

    def calls(self, *names):
        counts = tuple(sum(path.is_dir() for path in self.out.glob(f"{name}.*")) for name in names)
        return counts[0] if len(names) == 1 else counts

    def prompt(self, name, call=1):
        return (self.out / f"{name}.{call}" / "prompt").read_text()

    @property
    def checked(self):
        path = self.out / "checked"
        return len(path.read_text()) if path.exists() else 0

    def cli(self, *args, cwd=None):
        is_usual = self.env.keys() == USUAL and self.env["LANG"] == "C.UTF-8" and len(str(args)) < 10_000
        if is_usual and sys.platform == "linux":
            return run_warm(args, cwd or self.root, self.env)
        return subprocess.run(
            [*NIGHTRAIL, *args],
            cwd=cwd or self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
        )

    def json(self, *args, cwd=None):
        done = self.cli(*args, "--json", cwd=cwd)
        assert done.returncode in (0, 2), done.stdout + done.stderr
        value = json.loads(done.stdout)
        if args[0] in ("run", "resume", "replay") and "status" in value:
            assert (done.returncode == 0) == (value["status"] == "verified")
            print(done.stderr)
        return value

    def run(self, *args):
        return self.json("run", *args)

    def start(self, *args):
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*NIGHTRAIL, *args],
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.processes.append(process)
        return process

    def kill_at(self, marker, *args):
        """Start a command, and kill its runner once an agent has made the marker."""
        process = self.start(*(args or ["run"]))
        wait_for((self.out / marker).exists)
        process.kill()
        process.wait()

    @property
    def journal(self):
        return max(self.home.glob(".nightrail/runs/*/*/journal.jsonl"), key=lambda path: path.stat().st_mtime_ns)

    def events(self, kind, journal=None):
        rows = map(json.loads, Path(journal or self.journal).read_text().splitlines())
        return [row for row in rows if row["type"] == kind]

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate()
