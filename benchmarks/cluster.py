"""Rounds on workers: how they scale, what one costs, and how many landings a coordinator sustains.

Temporal's dev server, the coordinator and the workers all run on this machine.
"""

import argparse
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench import Bench

TEMPORAL = Path(__file__).parents[1] / ".tools/temporal/bin/temporal"
BUSY_SECOND = "python3 -ISc 'import time\nwhile time.process_time() < 1: pass'"


@contextmanager
def started(argv, cwd, env, ready):
    log = cwd / "log"
    with log.open("w") as output, subprocess.Popen(argv, cwd=cwd, env=env, stdout=output, stderr=output) as process:
        try:
            while ready not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def night(command, *, items, workers, agent_seconds=0, check="true", files=1, seats=1):
    """The seconds that `work` takes, from its start to its exit. With no workers it is local, with one job."""
    with Bench(command, is_nightrail=True) as bench, ExitStack() as stack:
        for number in range(files):
            (bench.root / f"{number % 100}").mkdir(exist_ok=True)
            (bench.root / f"{number % 100}/{number}.txt").write_text(f"file {number}\n" * 50)
        script = f"sleep {agent_seconds}; echo done > $NIGHTRAIL_ITEM"
        bench.configure({"worker": script}, {"fix": {"role": "executor", "agent": "worker"}}, checks=[check])
        (bench.folder / "TODO.md").write_text("".join(f"- [ ] Task {number}\n" for number in range(items)))
        bench.time("import", bench.folder / "TODO.md")
        if not workers:
            return bench.time("work", "--jobs", "1").seconds
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
        stack.enter_context(started(server, bench.folder, bench.env, "Temporal Server:"))
        address = "--temporal", f"127.0.0.1:{port}"
        for number in range(workers):
            (home := bench.folder / f"worker-{number}").mkdir()
            worker = [*command, "worker", *address, "--name", home.name, "--jobs", str(seats)]
            env = bench.env | {"HOME": str(home), "IS_WORKER": "1"}
            stack.enter_context(started(worker, home, env, "takes rounds"))
        return bench.time("work", *address).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nightrail", default="nightrail", help="the command under test")
    command = shlex.split(parser.parse_args().nightrail)
    one, four = (6 * count * 3600 / night(command, items=6 * count, workers=count, agent_seconds=5) for count in (1, 4))
    print(f"Rounds an hour, with a 5 s agent: {one:.0f} on one worker, {four:.0f} on four: {four / one:.2f} times")
    for files in (1, 20_000):
        first = [night(command, items=1, workers=workers, files=files) for workers in (0, 1)]
        more = [night(command, items=21, workers=workers, files=files) for workers in (0, 1)]
        local, remote = ((whole - start) / 20 for whole, start in zip(more, first, strict=True))
        print(f"{files:,} files. A night of one item: {first[0]:.2f} s here, {first[1]:.2f} s remote.", end=" ")
        print(f"Each further round: {local:.2f} s here, {remote:.2f} s remote", flush=True)
    for label, items, check in (
        ("an instant check", 200, "true"),
        ("a check of 1 CPU second on the coordinator", 40, f'[ -n "$IS_WORKER" ] || {BUSY_SECOND}'),
    ):
        rate = items * 3600 / night(command, items=items, workers=2, seats=4, check=check)
        print(f"Landings an hour, with {label}: {rate:,.0f}", flush=True)


if __name__ == "__main__":
    main()
