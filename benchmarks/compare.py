"""Run nightrail and looprail in turn on the same workloads, and print the medians as a table.

python benchmarks/compare.py --looprail "node PATH/TO/dist/cli/index.js" [--repeat 5] [WORKLOAD ...]
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from bench import Bench

PASS = "echo 'VERDICT: pass'; echo 'EVIDENCE: fine'"
FIX = {"role": "executor", "agent": "worker"}
SDK = """
import time, nightrail
for _ in range(6):
    began = time.perf_counter()
    assert nightrail.run().verified
    print(time.perf_counter() - began)
"""


def check(run, after="fix"):
    return {"role": "tester", "run": run, "after": after}


def three_nodes(bench, **keys):
    review = {"role": "critic", "agent": "critic", "of": "fix", "after": "test"}
    worker = "mkdir -p src; echo line >> src/feature; wc -l < src/feature"
    bench.configure({"worker": worker, "critic": PASS}, {"fix": FIX, "test": check("true"), "review": review}, **keys)


def calls(bench, after):
    review = {"role": "critic", "agent": "critic", "of": "fix", "after": after, "panel": 3}
    graph = {"fix": FIX, "test": check("wc -l < code; [ $(wc -l < code) -ge 3 ]"), "review": review}
    bench.configure({"worker": "echo line >> code; wc -l < code", "critic": PASS}, graph)
    seconds = bench.time("run").seconds
    return {"agent calls": bench.calls, "seconds": seconds}


def branches(bench, role):
    graph, agents = {}, {}
    for branch in range(3):
        for place in range(3):
            name, sleep = f"b{branch}s{place}", f"sleep {2 if place == branch else 0.2}"
            agents[name] = f"{sleep}; echo done > {name}"
            work = {"run": sleep} if role == "tester" else {"agent": name}
            graph[name] = {"role": role, "after": [f"b{branch}s{place - 1}"] if place else [], **work}
    graph["test"] = check("true", [f"b{branch}s2" for branch in range(3)])
    bench.configure(agents, graph)
    return {"seconds": bench.time("run").seconds}


def lint(bench):
    three_nodes(bench)
    return {"seconds": bench.time("lint").seconds}


def loop(bench):
    three_nodes(bench)
    return {"seconds, first run": bench.time("run").seconds, "seconds, repeat run": bench.time("run").seconds}


def sdk(bench):
    """nightrail's alone: the same loop, six times in one process."""
    if not bench.is_nightrail:
        return {}
    three_nodes(bench)
    first, *later = map(
        float, subprocess.check_output([sys.executable, "-c", SDK], env=bench.env, cwd=bench.root).split()
    )
    return {"seconds, first call": first, "seconds, later calls": statistics.median(later)}


def status(bench):
    """A real run's journal, with the lines of its one pass repeated. Each reply is 4 KB."""
    bench.configure({"worker": "seq 1000"}, {"fix": FIX, "test": check("true")})
    bench.time("run")
    journal = next(bench.home.rglob("journal.jsonl"))
    first, *middle, last = journal.read_text().splitlines(keepends=True)
    with journal.open("w") as file:
        file.writelines([first, *middle * (100_000_000 // len("".join(middle))), last])
    unseen, seen = bench.time("status"), bench.time("status")
    return {
        "seconds": seen.seconds,
        "seconds, journal copied in": unseen.seconds,
        "MiB": max(seen.mebibytes, unseen.mebibytes),
    }


def flood(bench):
    bench.configure({"worker": "head -c 200000000 /dev/zero | tr '\\0' x"}, {"fix": FIX, "test": check("true")})
    return {"MiB": bench.time("run", codes=("0", "2")).mebibytes}  # looprail cuts the agent off, and halts


def files(bench, count):
    for number in range(count):
        path = bench.root / ("tests" if number % 5 == 0 else "src") / f"p{number // 100}" / f"m{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([f"line {number} {line}" for line in range(60)], indent=1))
    three_nodes(bench, protect="tests", scope=["src/**"])
    bench.git("repack", "-adq")  # as a clone is
    time.sleep(2)  # git reads again any file that is as young as its index
    return {"seconds, first run": bench.time("run").seconds, "seconds, repeat run": bench.time("run").seconds}


def night(bench, count, agent="true", check_command="true", jobs=()):
    """Each item adds a file of its own. looprail works through a queue one item at a time."""
    worker = f"{agent}; echo done > $(mktemp -p . item-XXXXXX)"
    bench.configure({"worker": worker}, {"fix": FIX, "test": check(check_command)})
    queue = bench.folder / "queue.yaml"
    queue.write_text(json.dumps({"queue": [{"goal": f"Task {number}"} for number in range(count)]}))
    measure = bench.time("queue", str(queue), *(jobs if bench.is_nightrail else ()))
    return {"seconds": measure.seconds, "MiB": measure.mebibytes}


def long_night(bench):
    """nightrail's alone: whether a round costs as much at the end of a night as at its start."""
    if not bench.is_nightrail:
        return {}
    measures = night(bench, 500)
    events = (json.loads(line) for path in bench.home.rglob("journal.jsonl") for line in path.read_text().splitlines())
    ends = sorted(event["ts"] / 1000 for event in events if event["type"] == "round.ended")
    return measures | {"seconds, first 100": ends[100] - ends[0], "seconds, last 100": ends[-1] - ends[-101]}


def items(bench):
    """nightrail's alone."""
    if not bench.is_nightrail:
        return {}
    three_nodes(bench)
    (bench.folder / "todo.md").write_text("".join(f"- [ ] Task number {number}\n" for number in range(10_000)))
    imported = bench.time("import", str(bench.folder / "todo.md"))
    return {"seconds to import": imported.seconds, "seconds to list": bench.time("items").seconds}


WORKLOADS = {
    "calls": partial(calls, after="test"),
    "calls-beside": partial(calls, after="fix"),
    "branches-checks": partial(branches, role="tester"),
    "branches-writers": partial(branches, role="executor"),
    "lint": lint,
    "loop": loop,
    "sdk": sdk,
    "status": status,
    "flood": flood,
    "files-20k": partial(files, count=20_000),
    "files-200k": partial(files, count=200_000),
    "night-8": partial(night, count=8, agent="sleep 2", check_command="sleep 0.3", jobs=("--jobs", "8")),
    "night-100": partial(night, count=100),
    "night-500": long_night,
    "items-10k": items,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of: {', '.join(WORKLOADS)}")
    parser.add_argument("--nightrail", default=str(Path(sys.executable).with_name("nightrail")))
    parser.add_argument("--looprail", help="its command; without one, only nightrail is measured")
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    tools = [shlex.split(command) for command in (options.nightrail, options.looprail) if command]
    print("| Workload | Measure | nightrail | looprail | Ratio |\n|---|---|---|---|---|")
    for name in options.workloads or WORKLOADS:
        samples = [[] for _ in tools]
        for _ in range(options.repeat):
            for command, taken in zip(tools, samples, strict=True):
                with Bench(command, is_nightrail=command is tools[0]) as bench:
                    taken.append(WORKLOADS[name](bench))
        for measure in samples[0][0]:
            ours, *theirs = (statistics.median(each[measure] for each in taken) for taken in samples if taken[0])
            rest = f"{theirs[0]:.4g} | {theirs[0] / ours:.1f}" if theirs else " | "
            print(f"| {name} | {measure} | {ours:.3g} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
