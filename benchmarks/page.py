"""How soon each screen opens, and how soon an event shows, with 1,000 runs, a 100 MB journal and 10,000 items.

python benchmarks/page.py    (needs playwright, and chromium on PATH)
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import Bench
from msgspec import structs
from playwright.sync_api import sync_playwright

from nightrail.backlog.database import Database
from nightrail.backlog.intake import add_drafts
from nightrail.backlog.items import Items
from nightrail.core import events as ev
from nightrail.core.items import Draft
from nightrail.core.usage import Usage
from nightrail.journal import home
from nightrail.journal.encoding import encode
from nightrail.journal.lock import at_work
from nightrail.journal.reader import Reader
from nightrail.journal.writer import Journal

RUNS, JOURNAL_BYTES, ITEMS, ROUNDS = 1000, 100_000_000, 10_000, 300
OPENINGS, EVENTS = 3, 20
NIGHTRAIL = [sys.executable, "-m", "nightrail"]
WORKER = """echo '{"costUsd": 0.1}' > $NIGHTRAIL_USAGE; echo done > "made$NIGHTRAIL_ITEM"; yes words | head -200"""
# The time of the first frame that has the text.
WATCH = """(text) => new Promise((resolve) => {
    const look = () => document.querySelector("main")?.textContent.includes(text)
        ? resolve(Date.now()) : requestAnimationFrame(look);
    look();
})"""


def answer(bench, *args):
    return json.loads(
        subprocess.run([*NIGHTRAIL, *args, "--json"], cwd=bench.root, env=bench.env, capture_output=True).stdout
    )


def write_run(folder, first, rest):
    folder.mkdir(exist_ok=True)
    with (folder / home.JOURNAL).open("wb") as file:
        for seq, event in enumerate([structs.replace(first, run_id=folder.name), *rest], 1):
            file.write(encode(structs.replace(event, seq=seq)) + b"\n")
    Reader(folder / home.JOURNAL).fold()  # which leaves a long journal's checkpoint, as its writer would


def fill(bench):
    """Real runs, multiplied. Returns the folders of the long run and of the night."""
    graph = {"fix": {"role": "executor", "agent": "worker"}, "unit": {"role": "tester", "run": "true", "after": "fix"}}
    bench.configure({"worker": WORKER}, graph)
    answer(bench, "add", "Real")
    night, run = (Path(answer(bench, command)["journal"]) for command in ("work", "run"))

    first, *events = Reader(run).events()
    for number in range(RUNS):
        write_run(run.parents[1] / f"0101-{number:06x}", first, events)
    one_pass = [
        each for each in events if isinstance(each, ev.PassStarted | ev.NodeStarted | ev.CallUsage | ev.NodeEnded)
    ]
    passes = [
        each if isinstance(each, ev.CallUsage) else structs.replace(each, iteration=number + 1)
        for number in range(JOURNAL_BYTES // len(encode(one_pass)))
        for each in one_pass
    ]
    write_run(run.parent, first, passes)

    first, *events = Reader(night).events()
    ended = next(each for each in events if isinstance(each, ev.RoundEnded))
    rounds = [structs.replace(ended, round=number, slot=number % 3) for number in range(ROUNDS)]
    write_run(night.parent, first, [*rounds, events[-1]])
    with Database(bench.root) as database:
        add_drafts(Items(database), [Draft(text=f"Chore {number}.") for number in range(ITEMS)])
    return run.parent, night.parent


@contextmanager
def serving(bench, browser):
    """A new server and a signed-in tab, with nothing cached by either."""
    argv = [*NIGHTRAIL, "serve", "--port", "0", "--json"]
    with subprocess.Popen(argv, env=bench.env, stdout=subprocess.PIPE) as server, browser.new_context() as context:
        try:
            url = json.loads(server.stdout.readline())["url"]
            context.request.post(f"{url}/v1/devices", data={"code": answer(bench, "pair", "--name", "bench")["code"]})
            yield context.new_page(), url
        finally:
            server.kill()


def open_screen(page, address, text):
    page.goto("about:blank")
    page.goto(address, wait_until="commit")
    return page.evaluate(WATCH, text) - page.evaluate("performance.timeOrigin")


def time_openings(bench, browser, screens):
    print(f"{'To open, median ms':<28}{'first':>8}{'again':>8}")
    for name, (screen, text) in screens.items():
        samples = []
        for _ in range(OPENINGS):
            with serving(bench, browser) as (page, url):
                samples.append([open_screen(page, f"{url}/#/{screen}", text) for _ in range(2)])
        print(f"{name:<28}" + "".join(f"{statistics.median(each):8.0f}" for each in zip(*samples, strict=True)))


def time_events(page, name, cause):
    """`cause` makes something happen, and returns the text that shows it."""
    samples = []
    for _ in range(EVENTS):
        time.sleep(random.uniform(0.4, 0.6))  # out of step with the server's and the page's timers
        began = time.time() * 1000
        samples.append(page.evaluate(WATCH, cause()) - began)
    print(f"{name:<28}{statistics.median(samples):8.0f}{max(samples):8.0f}")


@contextmanager
def spending(folder):
    """Be the runner of a run, and give a way to make it spend."""
    reader = Reader(folder / home.JOURNAL)
    state = reader.fold()

    def spend():
        cost = Usage(cost_usd=state.seq % 1000)
        state.apply(journal.append(ev.CallUsage(call=9, node="fix", agent="worker", adapter="shell", usage=cost)))
        return f"${state.spend.total.dollars:.2f}"

    with at_work(folder):
        journal = Journal(reader, state.seq)
        yield spend
        journal.close(state)


def fail_an_item(root):
    with Database(root) as database, database.transaction():
        items = Items(database)
        failure = f"it failed at {time.time()}"
        items.move(items.move(items.next_up()[0], "claim"), "give_up", last_failure=failure)
    return failure[1:]  # the page may capitalise it


def main():
    with Bench(NIGHTRAIL, is_nightrail=True) as bench, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        os.environ["NIGHTRAIL_HOME"] = str(bench.home / ".nightrail")
        run, night = fill(bench)
        size = (run / home.JOURNAL).stat().st_size
        print(f"{RUNS:,} runs, a journal of {size / 1e6:.0f} MB, {ITEMS:,} items; load {os.getloadavg()[0]:.1f}\n")
        runs = f"runs/{run.parent.name}"
        screens = {
            "inbox": ("inbox", "to decide"),
            "backlog": ("backlog", "Chore 1."),
            "runs": ("runs", "Night of"),
            f"a night of {ROUNDS} rounds": (f"{runs}/{night.name}", "Worker 1"),
            "a run": (f"{runs}/0101-000000", "Graph"),
            "the long run": (f"{runs}/{run.name}", "Graph"),
            "spend": ("spend", "By agent"),
            "device": ("device", "Push URL"),
        }
        time_openings(bench, browser, screens)

        print(f"\n{'From event to page, ms':<28}{'median':>8}{'most':>8}")
        with serving(bench, browser) as (page, url), spending(run) as spend:
            for name in ("inbox", "backlog", "runs", "the long run"):
                open_screen(page, f"{url}/#/{screens[name][0]}", screens[name][1])
                time_events(page, name, spend if "run" in name else partial(fail_an_item, bench.root))


if __name__ == "__main__":
    main()
