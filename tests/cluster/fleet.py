"""Temporal's dev server on loopback, and workers that each have a home of their own."""

import asyncio
import json
import re
import secrets
import socket
import subprocess
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from sample import NIGHTRAIL, wait_for
from temporalio.client import Client

TEMPORAL = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"


def free_port():
    """Below the range that the kernel hands out, from which the server picks ports of its own before it takes ours."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(20_000)))
            return probe.getsockname()[1]


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def patched(code):
    """nightrail, after `code` has run."""
    return [sys.executable, "-c", f"{code}\nfrom nightrail.cli.main import main\nmain()"]


# So that a lost worker is noticed in 5 s rather than 10.
IMPATIENT = "import nightrail.cluster.flows as flows; flows.HEARTBEAT_SECONDS = 5"


class Fleet:
    def __init__(self, p, host="127.0.0.1"):
        if not TEMPORAL.exists():
            pytest.skip("Temporal is not installed. Run scripts/install-conda-tools")
        self.p, self.folder, self.port = p, p.root.parent, free_port()
        self.host, self.address = host, f"{host}:{self.port}"
        self.processes, self.program = [], NIGHTRAIL

    def spawn(self, name, argv, cwd, env):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def said(self, name):
        return (self.folder / f"{name}.log").read_text()

    def start_server(self, durable=False, ip="127.0.0.1"):
        stored = ["--db-filename", str(self.folder / "temporal.db")] if durable else []
        argv = [TEMPORAL, "server", "start-dev", "--headless", "--ip", ip, "--port", str(self.port), *stored]
        (self.folder / "server.log").write_text("")
        self.server = self.spawn("server", argv, self.folder, {"HOME": str(self.folder)})
        wait_for(lambda: "Temporal Server:" in self.said("server") and listens(self.host, self.port))

    def worker(self, name, *args, clone=None, program=None, ready=True, **env):
        """`clone` is the ignored files of a clone of the project to start in. With none, it starts in an empty folder."""
        home = self.folder / f"{name}-home"
        cwd = home / "project"
        if not home.exists():
            home.mkdir()
            cwd.mkdir() if clone is None else self.p.git("clone", "-q", "--no-local", ".", str(cwd))
        for path, content in (clone or {}).items():
            (cwd / path).write_text(content)
        argv = [*(program or self.program), "worker", "--temporal", self.address, "--name", name, *args]
        (self.folder / f"{name}.log").write_text("")
        process = self.spawn(name, argv, cwd, self.p.env | {"HOME": str(home), "WORKER": name} | env)
        if ready:
            wait_for(lambda: "takes rounds" in self.said(name) or process.poll() is not None)
        return process

    def start_night(self, *args):
        (self.folder / "night.log").write_text("")
        argv = [*self.program, "work", "--temporal", self.address, *args]
        return self.spawn("night", argv, self.p.root, self.p.env)

    def work(self, *args):
        argv = [*self.program, "work", "--json", "--temporal", self.address, *args]
        done = subprocess.run(argv, cwd=self.p.root, env=self.p.env, capture_output=True, text=True, timeout=120)
        print(done.stderr)
        return json.loads(done.stdout)

    def history(self):
        """Every byte of every workflow's history, and what the git packs in it hold."""

        async def read():
            client = await Client.connect(self.address)
            histories = [each async for each in client.list_workflows().map_histories()]
            return b"".join(event.SerializeToString() for each in histories for event in each.events)

        pieces = [history := asyncio.run(read())]
        for start in re.finditer(rb"\x78[\x01\x5e\x9c\xda]", history):
            with suppress(zlib.error):
                pieces.append(zlib.decompressobj().decompress(history[start.start() : start.start() + 20_000]))
        return b"".join(pieces)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text()[-4000:]}")
