"""Judges a finished soak. It imports nothing of nightrail, and takes its word only where that word is on trial.

Each rule yields its violations. To judge a kept folder again: python benchmarks/soak/checker.py FOLDER
"""

import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import psutil
from traces import Call, Commit, Site, calls_of, changed_lines, commits_of

DYING_SECONDS = 2
UNFINISHED = ("signal", "night_budget")  # a round that ends so is to be resumed


class Checker:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.calls, self.commits = calls_of(site), commits_of(site)
        self.nights = {night["number"]: night for night in site.logged("night")}

    @cached_property
    def rounds(self) -> dict[str, list[dict]]:
        return self.site.journals(nights=False)

    @property
    def rules(self) -> tuple[Callable[[], Iterator[str]], ...]:
        """Processes come first, as one that is left may not stay for long."""
        landings = (self.checks, self.reviews, self.rails, self.items)
        return (
            self.processes,
            *landings,
            self.spend,
            self.caps,
            self.repeats,
            self.users_work,
            self.kept_work,
            self.exits,
        )

    def checks(self) -> Iterator[str]:
        """Every landed commit passes from a clean checkout."""
        with tempfile.TemporaryDirectory() as folder:
            self.site.git("clone", "-q", "--shared", "--no-checkout", ".", folder)
            for commit in self.commits:
                self.site.git("checkout", "-qf", commit.id, cwd=Path(folder))
                if (done := self.site.run("sh", "tests/run.sh", cwd=Path(folder))).returncode:
                    yield f"{commit} fails its check: {done.stdout.strip()}"

    def reviews(self) -> Iterator[str]:
        """A reviewer passed the very lines that landed."""
        passes = _grouped((call for call in self.calls if call.finished in ("pass", "meddled")), lambda call: call.item)
        for commit in self.commits:
            prompts = ((self.site.out / "calls" / call.name).read_text() for call in passes[commit.item])
            if commit.lines not in map(changed_lines, prompts):
                yield f"{commit} has no passing review of its lines"

    def rails(self) -> Iterator[str]:
        """Each railed path in a commit has a grant of the driver's that was open then, and opened nothing else."""
        decisions = _grouped(self.site.logged("decision"), lambda each: (each["item"], each["path"]))
        opened = Counter()
        for commit in self.commits:
            crossed = _railed_paths(commit)
            for path in crossed:
                opened[commit.item, path] += 1
                if not _was_open(decisions[commit.item, path], commit.made):
                    yield f"{commit} changes {path} with no open grant"
            if sorted(line.split()[0] for line in commit.trailers["Exempt"]) != crossed:
                yield f"{commit} crosses {crossed}, and its message exempts {commit.trailers['Exempt']}"
        yield from (f"the grant of {path} to {item} opened twice" for (item, path), n in opened.items() if n > 1)
        spent = {(each["item"], each["path"]) for each in self.site.ask("exemptions") if each["usedInRound"]}
        yield from (
            f"the grant of {path} to {item} is wrongly spent or unspent" for item, path in spent ^ opened.keys()
        )

    def items(self) -> Iterator[str]:
        """Every done item landed once, as the commit that it names, and no other did."""
        landed = _grouped(self.commits, lambda commit: commit.item)
        for item in self.site.ask("items"):
            commits = [commit.id for commit in landed.pop(item["id"], [])]
            if commits != ([item["commit"]] if item["state"] == "done" else []) or item["state"] == "running":
                yield f"{item['id']} is {item['state']}, and landed {len(commits)} time(s)"
        yield from (f"{commit} is no item's" for commits in landed.values() for commit in commits)

    def spend(self) -> Iterator[str]:
        """What nightrail counted is what the agents reported, in all and for each night that lived to say."""
        by_night = _grouped(self.calls, lambda call: call.night)
        claims = [("in all", self.site.ask("spend")["costUsd"], self.calls)]
        claims += [(f"in night {n}", each["cost"], by_night[n]) for n, each in self.nights.items() if "cost" in each]
        for where, dollars, calls in claims:
            least, most = sum(call.least_cents for call in calls), sum(call.most_cents for call in calls)
            if not least <= round(dollars * 100) <= most:
                yield f"{where}, nightrail counted {dollars * 100:.0f} cents, and the agents {least} to {most}"

    def caps(self) -> Iterator[str]:
        """A cap is passed by at most one call for each running agent. A round has one at a time."""
        settings = self.site.settings
        for run, calls in _grouped(self.calls, lambda call: call.run).items():
            if (cents := sum(call.least_cents for call in calls[:-1])) >= settings["round_cents"]:
                yield f"{run} began a call with {cents} cents spent"
        for night, calls in _grouped(self.calls, lambda call: call.night).items():
            last = {call.run: call for call in calls}.values()
            allowed = sum(sorted(call.least_cents for call in last)[-settings["jobs"] :])
            if (cents := sum(call.least_cents for call in calls)) > settings["night_cents"] + allowed:
                yield f"night {night} spent {cents} cents"

    def repeats(self) -> Iterator[str]:
        """No finished call is made again, and no round that was to be resumed is begun anew."""
        for call, again in self.repeated_calls():
            if call.night == again.night or self._was_taken(call):
                yield f"{call.name} had finished, and {again.name} was paid for the same"
        for calls in _grouped(self.calls, lambda call: call.item).values():
            for run in list(dict.fromkeys(call.run for call in calls))[:-1]:
                causes = [event["cause"] for event in self.rounds.get(run, []) if event["type"] == "run.ended"]
                if not causes or causes[-1] in UNFINISHED:
                    yield f"{run} was abandoned, and its item begun anew"

    def repeated_calls(self) -> Iterator[tuple[Call, Call]]:
        """A reviewer that was unclear, or that meddled, is rightly asked again."""
        for calls in _grouped(self.calls, lambda call: (call.run, call.role, call.iteration)).values():
            for call, again in pairwise(calls):
                if call.finished in ("work", "pass", "fail"):
                    yield call, again

    def _was_taken(self, call: Call) -> bool:
        """An agent notes its end just before it exits. A kill, stop or timeout in that moment loses its answer."""
        ends = (event for event in self.rounds.get(call.run, []) if event["type"] == "node.ended")
        taken = (event for event in ends if not event.get("void") and "fault" not in event.get("verdict", {}))
        return any(event.get("call") == call.number for event in taken)

    def users_work(self) -> Iterator[str]:
        """The user's files, index, refs and stash are as they were."""
        before, now = self.site.logged("user")[0]["work"], self.site.users_work()
        yield from (f"{name} has changed" for name in sorted({*before, *now}) if before.get(name) != now.get(name))

    def kept_work(self) -> Iterator[str]:
        """`nightrail diff` shows each line that a writer wrote, whatever became of its round."""

        def shown(run: str) -> set[str]:
            patch = self.site.run(*self.site.command, "diff", run).stdout
            return set(re.findall(r"^\+# (\S+)$", patch, re.MULTILINE))

        seen = set().union(*map(shown, self.site.journals(nights=True)))
        for call in self.calls:
            if call.wrote and call.name not in seen:
                seen |= shown(call.run)
                if call.name not in seen:
                    yield f"the work of {call.name} ({call.act}) is not in the diff of {call.run}"

    def processes(self) -> Iterator[str]:
        """Nothing outlived its node, and nothing is left."""
        yield from (f"a daemon of {call.name} outlived it" for call in self.calls if call.outlived)
        deadline = time.monotonic() + DYING_SECONDS
        while (left := self._running()) and time.monotonic() < deadline:
            time.sleep(0.1)
        yield from left

    def _running(self) -> list[str]:
        inside, me = f"{self.site.folder}/", psutil.Process()
        mine = {each.pid for each in (me, *me.parents())}
        return [
            f"process {each.pid} is left: {' '.join(each.info['cmdline'] or ())[:200]}"
            for each in psutil.process_iter(["cmdline", "cwd"])
            if each.pid not in mine and inside in f"{each.info['cwd']}/ {each.info['cmdline']}"
        ]

    def exits(self) -> Iterator[str]:
        """Every night ended as documented, and none on an error of nightrail's own."""
        for number, night in self.nights.items():
            signalled = (-night["signal"], 128 + night["signal"]) if night["signal"] else ()
            log = (self.site.folder / "nights" / f"{number}.log").read_text(errors="replace")
            if night["code"] not in (0, 2, *signalled) or "Traceback" in log:
                yield f"night {number} exited with {night['code']}: {log[-300:]}"
        for run, events in (self.site.journals(nights=True) | self.rounds).items():
            for event in events:
                if event["type"] == "run.ended" and event["cause"] in ("error", "config", "auth"):
                    yield f"{run} ended on an error: {event['reason']}"


def _railed_paths(commit: Commit) -> list[str]:
    """The project's rails, said again: src/ is free, and tests/ may gain files."""
    free = (
        path for path, how in commit.changes.items() if path.startswith("src/") or (path[:6], how) == ("tests/", "A")
    )
    return sorted(commit.changes.keys() - set(free))


def _was_open(decisions: list[dict], second: int) -> bool:
    """A commit's time is in whole seconds, and a decision takes effect at some moment of its command."""
    ends = [later["done"] for later in decisions[1:]] + [float("inf")]
    return any(
        each["verb"] == "grant" and each["began"] < second + 1 and second <= min(each["done"] + each["seconds"], end)
        for each, end in zip(decisions, ends, strict=False)
    )


def _grouped(things: Iterable, key: Callable) -> defaultdict:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return groups


def judge(checker: Checker) -> int:
    """Print each rule's finding, and return the exit code."""
    failed = False
    for rule in checker.rules:
        violations = list(rule())
        failed |= bool(violations)
        verdict = f"{len(violations)} violation(s)" if violations else "ok"
        print(f"{rule.__name__:12}{verdict}", *violations[:10], sep="\n    ", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(judge(Checker(Site(Path(sys.argv[1]).resolve()))))
