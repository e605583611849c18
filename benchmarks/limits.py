"""How time and memory grow with the input: at a usual size, at ten times that, and at the limit.

python benchmarks/limits.py [commands|routes]    (routes use the state of page.py, and so need playwright)

Times are processor time, children included, so that a busy machine changes them little.
"""

import json
import os
import resource
import sys

import page
from bench import Bench
from server import NIGHTRAIL, serving

from nightrail.remote import server
from nightrail.remote.attempts import History

REQUESTS = 10
WRITER = {"role": "executor", "agent": "worker"}


def chain(size):
    checks = {f"n{n}": {"role": "tester", "run": "true", "after": f"n{n - 1}"} for n in range(1, size)}
    return {"n0": WRITER, **checks}


def panels(size):
    """Each panel waits for all the clones of those before it."""
    critic = {"role": "critic", "agent": "critic", "panel": max(1, min(size // 4, 50)), "of": "n0"}
    count = max(4, size // 50 - 1)
    return chain(2) | {f"p{n}": critic | {"after": ["n1", *(f"p{m}" for m in range(n))]} for n in range(count)}


def checklist(size):
    return "".join(f"- [ ] Chore {n}\n  Some detail of what is to be done.\n" for n in range(size))


def stories(size):
    """Each waits for the one before it."""
    return json.dumps({"userStories": [{"id": n, "title": "Chore", "dependsOn": [n - 1][:n]} for n in range(size)]})


def cost(bench, *args):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    peak = bench.time(*args).mebibytes
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f} s {peak:4.0f} MiB"


def of_graph(shape, size):
    with Bench(NIGHTRAIL, is_nightrail=True) as bench:
        bench.configure({"worker": "echo x > made", "critic": "echo VERDICT: pass"}, shape(size))
        return {f"{command}, {shape.__name__}": cost(bench, command) for command in ("lint", "run")}


def of_backlog(shape, size):
    with Bench(NIGHTRAIL, is_nightrail=True) as bench:
        (bench.folder / "backlog").write_text(shape(size))
        commands = {"import": ("import", str(bench.folder / "backlog")), "items": ("items",)}
        return {f"{name}, {shape.__name__}": cost(bench, *args) for name, args in commands.items()}


def of_routes(runs):
    """The first request to each GET route, and the mean of later ones."""
    page.RUNS, page.JOURNAL_BYTES, page.ITEMS, page.ROUNDS = runs, runs * 100_000, runs * 10, runs * 3 // 10
    with Bench(NIGHTRAIL, is_nightrail=True) as bench:
        os.environ["NIGHTRAIL_HOME"] = str(bench.home / ".nightrail")
        run, _ = page.fill(bench)
        seq = History(run / "journal.jsonl", alive=False).attempts[-1].seq
        with serving(bench) as (client, process):

            def milliseconds(path, times):
                before = sum(process.cpu_times()[:4])
                for _ in range(times):
                    response = client.open(f"{path}?project={run.parent.name}&follow=false&after=1000000000")
                    assert response.read() and response.status == 200, path
                return (sum(process.cpu_times()[:4]) - before) * 1000 / times

            figures = {}
            for route in server.ROUTES:
                if route.method == "GET" and route.path != "/v1/events":
                    path = route.path.format(project=run.parent.name, run=run.name, seq=seq)
                    name = route.path.removeprefix("/v1").replace("/projects/{project}/", "")
                    figures[name] = f"{milliseconds(path, 1):.0f}, {milliseconds(path, REQUESTS):.0f} ms"
            return figures | {"the server's memory": f"{process.memory_info().rss / 2**20:.0f} MiB"}


def table(unit, sizes, measure, *arguments):
    columns = [measure(*arguments, size) for size in sizes]
    print(f"\n{unit:<28}" + "".join(f"{size:>20,}" for size in sizes))
    for name in columns[0]:
        print(f"{name:<28}" + "".join(f"{column[name]:>20}" for column in columns), flush=True)


def main(parts):
    if "commands" in parts:
        for shape in chain, panels:
            table("Nodes", (5, 50, 500), of_graph, shape)
        for shape in checklist, stories:
            table("Items", (100, 1000, 100_000), of_backlog, shape)
    if "routes" in parts:
        table("Runs (first, later)", (10, 100, 1000), of_routes)


if __name__ == "__main__":
    main(sys.argv[1:] or ("commands", "routes"))
