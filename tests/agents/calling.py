"""Calling an adapter as the engine would, on a stand-in program."""

import json
import os
import sys
import tempfile
from pathlib import Path

from nightrail.agents.base import Request
from nightrail.agents.registry import get_adapter
from nightrail.core.loop import Agent

PROGRAMS = {"claude-code": "claude", "codex": "codex", "copilot-cli": "copilot", "aider": "aider"}
PROGRAMS |= {"gemini": "gemini", "opencode": "opencode", "antigravity": "agy"}
PRELUDE = """#!{python}
import json, os, pathlib, signal, sys, time
signal.signal(signal.SIGINT, lambda *_: os._exit(130))
with open({record!r}, "a") as record:
    print(json.dumps(sys.argv[1:]), file=record)
def emit(*events):
    for event in events:
        print(json.dumps(event), flush=True)
def flag(name):
    return sys.argv[sys.argv.index(name) + 1]
"""


class Recorder:
    def __init__(self, stop=lambda watch: False):
        self.text, self.spends, self._stop = "", [], stop

    def output(self, text):
        self.text = (self.text + text)[-10_000:]

    def spent(self, usage):
        self.spends.append(usage)

    def stopped(self):
        return self._stop(self)


class Caller:
    def __init__(self, folder):
        self.folder, self.cwd, self.bin = folder, folder / "work", folder / "bin"
        self.cwd.mkdir()
        self.bin.mkdir()
        self.watch = Recorder()

    def request(self, agent, prompt="Do it.", **fields):
        self.call_folder = Path(tempfile.mkdtemp(dir=self.folder))
        (self.call_folder / "prompt").write_bytes(prompt.encode())
        return Request(agent=agent, prompt=prompt, cwd=self.cwd, folder=self.call_folder, **fields)

    def call(self, adapter, agent=(), stop=lambda watch: False, **fields):
        self.watch = Recorder(stop)
        return get_adapter(adapter).call(self.request(self.agent(adapter, **dict(agent)), **fields), self.watch)

    def agent(self, adapter, env=(), **fields):
        # No real CLI is within reach of a stand-in's PATH.
        path = os.environ["PATH"] if adapter == "shell" else str(self.bin)
        return Agent(adapter=adapter, env={"PATH": path, "HOME": str(self.folder / "home"), **dict(env)}, **fields)

    def shell(self, command, agent=(), **fields):
        return self.call("shell", {"command": command, **dict(agent)}, **fields)

    def install(self, adapter, code):
        program = self.bin / PROGRAMS[adapter]
        program.write_text(PRELUDE.format(python=sys.executable, record=str(self.folder / "argv")) + code)
        program.chmod(0o755)

    def play(self, adapter, events, then="", **fields):
        """Call a stand-in that prints `events` as JSON lines, and then runs the Python in `then`."""
        self.install(adapter, f"emit(*{events!a})\n{then}")
        return self.call(adapter, **fields)

    @property
    def commands(self):
        return [json.loads(line) for line in (self.folder / "argv").read_text().splitlines()]
