"""Time and calls to verified: a race of three scripted agents against one that retries.

Each call sleeps for a random time and succeeds with probability 0.5. A trial gives both sides the same draws.
"""

import argparse
import random
import shlex
import statistics
from concurrent.futures import ThreadPoolExecutor

from bench import Bench

SECONDS = (2, 10)  # a call's duration is uniform in this range
MOST_PASSES = 20
SCRIPT = """n=1; until mkdir $OUT/{name}.$n 2>/dev/null; do n=$((n+1)); done
set -- $(sed -n ${{n}}p $OUT/{name}); sleep $1; echo $2 {name} $n > code"""


def trial(command, seed, names):
    with Bench(command, is_nightrail=True) as bench:
        for name in names:
            draw = random.Random(f"{seed} {name}")
            calls = (f"{draw.uniform(*SECONDS):.2f} {draw.choice(['good', 'bad'])}\n" for _ in range(MOST_PASSES))
            (bench.folder / name).write_text("".join(calls))
        who = {"panel": list(names), "race": True} if len(names) > 1 else {"agent": names[0]}
        bench.configure(
            {name: SCRIPT.format(name=name) for name in names},
            {"fix": {"role": "executor", **who}},
            checks=["grep -q good code"],
            rails={"max_iterations": MOST_PASSES, "stall_after": MOST_PASSES, "max_cost_usd": 5},
        )
        return bench.time("run").seconds, bench.calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nightrail", default="nightrail", help="the command under test")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=4, help="trials at once; they mostly sleep")
    options = parser.parse_args()
    command = shlex.split(options.nightrail)
    print("| Scripted agents | Median time | Mean time | 90th percentile | Median calls | Mean calls |")
    print("|---|---|---|---|---|---|")
    for label, names in ("One, retrying", "a"), ("A race of three", "abc"):
        with ThreadPoolExecutor(options.jobs) as pool:
            trials = [pool.submit(trial, command, seed, names) for seed in range(options.trials)]
            seconds, calls = zip(*(each.result() for each in trials), strict=True)
        times = statistics.median(seconds), statistics.mean(seconds), statistics.quantiles(seconds, n=10)[-1]
        cells = [*(f"{each:.1f} s" for each in times), f"{statistics.median(calls):g}", f"{statistics.mean(calls):.1f}"]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
