"""The soak: many rounds of agents that work, crash, hang, lie and cross rails, under a runner that is often killed.

The seed fixes each item's acts and costs, and the driver's draws. Where a kill falls also depends on the machine.
It exits 1, and keeps its folder, if the checker finds a violation. It needs Linux.
"""

import argparse
import json
import shlex
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from checker import Checker, judge
from driver import Driver, round_events
from project import ROUND_CENTS, build
from traces import Site

MOST_NIGHT_CENTS = 2000


def summary(checker: Checker, seconds: float) -> str:
    site, calls = checker.site, checker.calls
    ended = round_events(site, "round.ended")
    outcomes = Counter("kept" if each.get("kept") else each["outcome"] for each in ended)
    codes = Counter(night["code"] for night in checker.nights.values())
    causes = Counter(each["cause"] for each in round_events(site, "run.ended"))
    verbs = Counter(each["verb"] for each in site.logged("decision"))
    begun, cents = len(round_events(site, "round.started")), sum(call.least_cents for call in calls)
    aborts = sum("abortCode" in each for each in ended)
    conflicts = sum("conflict at landing" in each.get("reason", "") for each in ended)
    killed, terminated = codes[-signal.SIGKILL], codes[-signal.SIGTERM] + codes[128 + signal.SIGTERM]
    exempt = sum(bool(commit.trailers["Exempt"]) for commit in checker.commits)
    return f"""{begun} rounds in {seconds:.0f} s, with the sandbox {site.settings["sandbox"]}
{", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())}; {aborts} aborts, {conflicts} conflicts
{len(checker.nights)} nights: {killed} killed, {terminated} terminated, {causes["night_budget"]} out of budget
{len(calls)} calls for ${cents / 100:.2f}; {len(list(checker.repeated_calls()))} cut off as they ended, and made again
{len(checker.commits)} commits, {exempt} with a grant; {verbs["grant"]} grants and {verbs["deny"]} denials made"""


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument(
        "--nightrail", default=f"{shlex.quote(sys.executable)} -m nightrail", help="the command to test"
    )
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--sandbox", choices=["on", "off"], default="on")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it there")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already")
    folder = (options.keep or Path(tempfile.mkdtemp(prefix="soak-"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    night_cents = min(MOST_NIGHT_CENTS, options.rounds * 40)
    settings = {"command": shlex.split(options.nightrail), "sandbox": options.sandbox, "jobs": options.jobs}
    (folder / "settings.json").write_text(
        json.dumps(settings | {"round_cents": ROUND_CENTS, "night_cents": night_cents})
    )

    site, began = Site(folder), time.monotonic()
    build(site, options.seed, options.rounds, night_cents)
    Driver(site, options.seed, options.rounds).drive()
    checker = Checker(site)
    print(summary(checker, time.monotonic() - began), flush=True)
    if failed := judge(checker):
        print(f"The evidence is in {folder}")
    elif not options.keep:
        shutil.rmtree(folder)
    return failed


sys.exit(main())
