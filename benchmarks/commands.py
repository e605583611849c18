"""Time each command, and the SDK's calls, in a small project and in a large one."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys

from bench import Bench

SIZES = {"small": (20, 5, 3), "large": (20_000, 10_000, 1_000)}  # files, items, runs
COMMANDS = (
    "--version", "lint", "schema", "templates", "explain fix", "doctor", "run --dry-run", "run", "status", "logs",
    "diff", "replay", "resume", "undo", "spend", "ledger --verify", "add Another", "items", "grant task-1 db/schema",
    "exemptions", "deny task-1 db/schema", "retry task-2", "drop task-3", "work --rounds 3", "report",
    "verify nightrail/work", "stop", "pair --name phone", "devices", "gc",
)  # fmt: skip
SDK = """
import json, time, nightrail
calls = {
    "run()": nightrail.run, "status()": nightrail.status, "replay()": nightrail.replay, "undo()": nightrail.undo,
    "add()": lambda: nightrail.add("One more"), "items()": nightrail.items,
    "work(rounds=1)": lambda: nightrail.work(rounds=1),
}
for _ in range(2):  # the first time has the imports
    seconds = {}
    for name, call in calls.items():
        began = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - began
print(json.dumps(seconds))
"""


def measure(command, files, items, runs):
    with Bench(command, is_nightrail=True) as bench:
        for number in range(files):
            (bench.root / f"p{number // 100}").mkdir(exist_ok=True)
            (bench.root / f"p{number // 100}/m{number}.py").write_text(f"value = {number}\n" * 40)
        agents = {"worker": "date +%N > made-$NIGHTRAIL_ITEM", "critic": "echo 'VERDICT: pass'"}
        graph = {
            "fix": {"role": "executor", "agent": "worker"},
            "test": {"role": "tester", "run": "true", "after": "fix"},
            "review": {"role": "critic", "agent": "critic", "of": "fix", "after": "test"},
        }
        bench.configure(agents, graph, ledger=True, protect="tests")
        bench.git("repack", "-adq")
        (bench.folder / "TODO.md").write_text("".join(f"- [ ] Task {number}\n" for number in range(items)))
        seconds = {"import": bench.time("import", bench.folder / "TODO.md").seconds}
        bench.time("run")
        run = next(bench.home.rglob("journal.jsonl")).parent
        for number in range(runs):
            shutil.copytree(run, run.with_name(f"0101-{number:06x}"))
        seconds |= {line: bench.time(*line.split(), codes=("0", "2")).seconds for line in COMMANDS}
        return seconds | json.loads(subprocess.check_output([sys.executable, "-c", SDK], env=bench.env, cwd=bench.root))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nightrail", default="nightrail", help="the command under test")
    small, large = (measure(shlex.split(parser.parse_args().nightrail), *size) for size in SIZES.values())
    print("| Command or call | Small | Large |\n|---|---|---|")
    for name in sorted(large, key=large.get, reverse=True):
        print(f"| `{name}` | {small[name]:.2f} s | {large[name]:.2f} s |")


if __name__ == "__main__":
    main()
