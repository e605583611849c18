"""A throw-away project and HOME, and commands run on them with no network but the scripted server."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from real_clis.clis import ENV, HOME_FILES

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
NAMESPACE = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
# Programs see an ordinary uid and have no capabilities, yet can still read the suite's Python wherever it is.
AS_ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
CHECK = "grep -qx new src/hello.txt"

every = lambda clis: pytest.mark.parametrize("cli", clis, ids=lambda cli: cli.program)  # noqa: E731


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def namespace_fault():
    try:
        done = subprocess.run([*NAMESPACE, *AS_ORDINARY_USER, "true"], capture_output=True, text=True)
    except FileNotFoundError:
        return "unshare is not installed"
    return done.stderr if done.returncode else None


class Bench:
    def __init__(self, folder):
        self.folder, self.project, self.home = folder, folder / "project", folder / "home"
        self.hello = self.project / "src/hello.txt"
        self.ordinary_user = False
        self.started = []
        self.env = {
            **ENV,
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PATH": f"{TOOLS / 'bin'}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(TOOLS / "cache"),  # copilot unpacks 235 MB into an empty one
            "NIGHTRAIL_SANDBOX": "off",
        }
        write(self.home, HOME_FILES)
        write(self.project, {"src/hello.txt": "old\n"})
        self.git("init", "-q")

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.project, env=self.env, text=True)

    def need(self, *clis, sandbox="off"):
        from nightrail.workspace.sandbox import sandbox_fault

        for cli in clis:
            if not (TOOLS / "bin" / cli.program).exists():
                unavailable(f"{cli.program} is not installed: run the installers in scripts/")
        if fault := namespace_fault():
            unavailable(f"cannot make a network namespace: {fault}")
        if sandbox == "required" and (fault := sandbox_fault()):
            unavailable(fault)
        self.env["NIGHTRAIL_SANDBOX"] = sandbox

    def configure(self, agents, check=CHECK, **more):
        rails = {"max_iterations": 1, "max_cost_usd": 5}
        config = {"goal": "Make the greeting new.", "agents": agents, "checks": [{"run": check}], "rails": rails}
        write(self.project, {"nightrail.yaml": json.dumps(config | more)})
        self.git("add", "-A")
        self.git("commit", "-qm", "Set up")

    def start(self, script, command=None):
        """The process is the server's. Its one child is the command."""
        write(self.folder, {"script.json": json.dumps(script), "requests.jsonl": ""})
        server = [sys.executable, HERE / "model_server.py", self.folder / "script.json", self.folder / "requests.jsonl"]
        command = command or [Path(sys.executable).with_name("nightrail"), "run", "--json"]
        argv = [*NAMESPACE, *server, *(AS_ORDINARY_USER if self.ordinary_user else []), *command]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        self.started.append(subprocess.Popen(argv, cwd=self.project, env=self.env, **streams))
        return self.started[-1]

    def run(self, script, command=None):
        output = self.start(script, command).communicate(timeout=240)[0]
        print(output, *(log.read_text()[-3000:] for log in self.home.glob(".nightrail/runs/*/*/calls/*.log")))
        return json.loads(output)

    def call(self, agent, script, *requests):
        """Call the adapter itself once for each request, going on with the last session. Returns the replies."""
        write(self.folder, {"calls.json": json.dumps({"agent": agent, "requests": requests or [{}]})})
        return self.run(script, [sys.executable, HERE / "call_adapter.py", self.folder / "calls.json"])

    @property
    def requests(self):
        return (self.folder / "requests.jsonl").read_text().splitlines()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
