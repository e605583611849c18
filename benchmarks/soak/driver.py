"""Runs night after night, cuts most of them short, and decides what the agents ask, as a person would."""

import json
import random
import signal
import subprocess
import time
from contextlib import suppress

from project import WANTED
from traces import Site

ENDS = {signal.SIGKILL: 6, signal.SIGTERM: 2, 0: 2}  # with no signal, a night runs until its budget is spent
DECIDING_SECONDS = 3
SILENCE_SECONDS = 120
MOST_IDLE_NIGHTS = 12


class Driver:
    def __init__(self, site: Site, seed: int, rounds: int) -> None:
        self.site, self.rounds = site, rounds
        self.draw = random.Random(seed)
        self.nights = 0
        (site.folder / "nights").mkdir()

    def drive(self) -> None:
        self.site.log("user", work=self.site.users_work())
        made = idle = 0
        while made < self.rounds - 1:
            self._night(self.rounds - 1 - made, *self.draw.choices(list(ENDS), list(ENDS.values())))
            made, before = len(round_events(self.site, "round.started")), made
            idle = 0 if made > before else idle + 1
            if idle == MOST_IDLE_NIGHTS:
                raise SystemExit(f"{idle} nights began no round. Their logs are in {self.site.folder / 'nights'}")
            if self.draw.random() < 0.1:
                self.site.run("git", "gc", "-q", "--prune=now")
            if self.draw.random() < 0.5:  # otherwise the next night starts while the last one's nodes are dying
                self._decide()
        self._night(1, 0)  # it accounts for what the last kill left

    def _night(self, rounds: int, ending: int) -> None:
        site = self.site
        self.nights += 1
        log, result = (site.folder / "nights" / f"{self.nights}.{suffix}" for suffix in ("log", "json"))
        with log.open("w") as errors, result.open("w") as output:
            runner = subprocess.Popen(
                [*site.command, "work", "--json", f"--jobs={site.settings['jobs']}", f"--rounds={rounds}"],
                cwd=site.repo,
                env=site.env | {"SOAK_NIGHT": str(self.nights)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
            )
        try:
            # One cut in six falls as the night starts up, and is mending what the last one left.
            calls = self.draw.randint(1, min(50, self.rounds)) if self.draw.random() > 1 / 6 else 0
            delay = self.draw.uniform(0, 0.6)
            if ending:
                self._attend(runner, calls)
                time.sleep(delay)
                runner.send_signal(ending)
            self._attend(runner, None)
        finally:
            runner.kill()
        cost = {}
        with suppress(ValueError):
            cost = {"cost": json.loads(result.read_text())["costUsd"]}
        site.log("night", number=self.nights, signal=ending, code=runner.wait(), **cost)

    def _attend(self, runner: subprocess.Popen, calls: int | None) -> None:
        """Until the runner ends, or has begun so many calls."""
        decided = heard = time.monotonic()
        with (self.site.out / "record").open("rb") as record:
            record.seek(0, 2)
            while runner.poll() is None and (calls is None or calls > 0):
                time.sleep(0.02)
                if news := record.read():
                    heard, calls = time.monotonic(), calls and calls - news.count(b" began ")
                if time.monotonic() - heard > SILENCE_SECONDS:
                    raise SystemExit(f"night {self.nights} hangs. Its log is in {self.site.folder / 'nights'}")
                if time.monotonic() - decided > DECIDING_SECONDS:
                    self._decide()
                    decided = time.monotonic()

    def _decide(self) -> None:
        """Questions get no answer, as no night may wait for one."""
        for asked in self.site.ask("exemptions"):
            if asked["decision"] == "requested":
                item, path = asked["item"], asked["path"]
                match self.draw.choices(["grant", "brief", "other", "deny", "regret"], [5, 3, 1, 2, 1])[0]:
                    case "grant":
                        self._rule("grant", item, path, 3600)
                    case "brief":
                        self._rule("grant", item, path, self.draw.randint(1, 2))
                    case "other":
                        self._rule("deny", item, path)
                        self._rule("grant", item, self.draw.choice(WANTED), 3600)
                    case "deny":
                        self._rule("deny", item, path)
                    case "regret":
                        self._rule("grant", item, path, 3600)
                        self._rule("deny", item, path)

    def _rule(self, verb: str, item: str, path: str, seconds: int = 0) -> None:
        began = time.time()
        done = self.site.run(*self.site.command, verb, item, path, *([f"--expires={seconds}s"] if seconds else []))
        if done.returncode == 0:
            self.site.log("decision", verb=verb, item=item, path=path, seconds=seconds, began=began, done=time.time())
        elif "is done" not in done.stderr and "in the future" not in done.stderr:
            raise SystemExit(f"`nightrail {verb}` failed: {done.stderr}")


def round_events(site: Site, kind: str) -> list[dict]:
    return [event for events in site.journals(nights=True).values() for event in events if event["type"] == kind]
