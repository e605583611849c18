"""A soak's folder, and readers for what is left there: the agents' record, the driver's, commits and journals."""

import hashlib
import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

BRANCH = "nightrail/work"


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.repo, self.home, self.out = folder / "repo", folder / "home", folder / "out"
        self.settings = json.loads((folder / "settings.json").read_text())
        self.command = self.settings["command"]
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.out),  # which the sandbox leaves writable
            "NIGHTRAIL_SANDBOX": "required" if self.settings["sandbox"] == "on" else "off",
            "SOAK": str(self.out),
            "SOAK_NIGHTRAIL": " ".join(self.command),
        }

    def run(self, *argv: str, cwd: Path | None = None) -> subprocess.CompletedProcess:
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "errors": "replace"}
        return subprocess.run(argv, cwd=cwd or self.repo, env=self.env, **pipes)

    def output(self, *argv: str, cwd: Path | None = None) -> str:
        done = self.run(*argv, cwd=cwd)
        if done.returncode:
            raise RuntimeError(f"{' '.join(argv)} exited with {done.returncode}: {done.stderr}")
        return done.stdout

    def git(self, *args: str, cwd: Path | None = None) -> str:
        return self.output("git", *args, cwd=cwd)

    def ask(self, *args: str):
        return json.loads(self.output(*self.command, *args, "--json"))

    def log(self, kind: str, **facts) -> None:
        with (self.folder / "driver.jsonl").open("a") as file:
            print(json.dumps({"kind": kind, **facts}), file=file)

    def logged(self, kind: str) -> list[dict]:
        return [row for row in _rows(self.folder / "driver.jsonl") if row["kind"] == kind]

    def journals(self, nights: bool) -> dict[str, list[dict]]:
        """The events of each night, or of each round, by run id."""
        runs = self.home.glob(".nightrail/runs/*/*/journal.jsonl")
        return {path.parent.name: _rows(path) for path in runs if ("-r" not in path.parent.name) == nights}

    def users_work(self) -> dict[str, str]:
        """All that is the user's, by name."""
        paths = [path for path in self.repo.rglob("*") if path.relative_to(self.repo).parts[0] != ".git"]
        paths += [self.repo / ".git" / name for name in ("index", "HEAD", "config", "info/exclude")]
        work = {
            str(path.relative_to(self.repo)): f"{path.lstat().st_mode:o} "
            + (hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "")
            for path in paths
        }
        refs = dict(line.split() for line in self.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines())
        refs.pop(f"refs/heads/{BRANCH}", None)
        return work | refs | {"the stash": self.git("stash", "list", "--patch", "--format=%H")}


def _rows(path: Path) -> list[dict]:
    """A last line that a kill has torn is left out."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


@dataclass
class Call:
    """One call, as its agent recorded it."""

    name: str  # ITEM.ROLE.N
    act: str
    night: int
    run: str
    number: int  # within its run
    iteration: int
    least_cents: int = 0
    most_cents: int = 0
    finished: str = ""  # with what
    wrote: bool = False
    outlived: bool = False

    @property
    def item(self) -> str:
        return self.name.split(".")[0]

    @property
    def role(self) -> str:
        return self.name.split(".")[1]


def calls_of(site: Site) -> list[Call]:
    calls: dict[str, Call] = {}
    for line in (site.out / "record").read_text().splitlines():
        match line.split():
            case [name, "began", act, night, run, number, iteration]:
                calls[name] = Call(name, act, int(night), run, int(number), int(iteration))
            case [name, "reporting", cents]:
                calls[name].most_cents = int(cents)
            case [name, "reported", cents]:
                calls[name].least_cents = int(cents)
            case [name, "finished", how]:
                calls[name].finished = how
            case [name, "wrote" | "outlived" as fact]:
                setattr(calls[name], fact, True)
            case _:
                raise ValueError(f"the agents' record has a strange line: {line}")
    return list(calls.values())


@dataclass
class Commit:
    id: str
    made: int
    trailers: dict[str, list[str]]
    changes: dict[str, str]  # git's letter for each path
    lines: list[str]

    @property
    def item(self) -> str:
        return " ".join(self.trailers["Nightrail-Item"])

    def __str__(self) -> str:
        return f"{self.id[:10]} ({self.item})"


def commits_of(site: Site) -> list[Commit]:
    log = site.git("log", "--reverse", "--no-renames", "--raw", "-p", "--format=%x00%H %ct%n%B%x00", f"main..{BRANCH}")
    pieces, commits = log.split("\0")[1:], []
    for message, patch in zip(pieces[::2], pieces[1::2], strict=True):
        head, *lines = message.splitlines()
        trailers = defaultdict(list)
        for key, _, value in (line.partition(": ") for line in lines):
            trailers[key].append(value)
        raw = (line.split("\t") for line in patch.splitlines() if line.startswith(":"))
        changes = {path: facts.split()[-1] for facts, path in raw}
        commits.append(Commit(head.split()[0], int(head.split()[1]), trailers, changes, changed_lines(patch)))
    return commits


def changed_lines(text: str) -> list[str]:
    """The file names, and the added and removed lines, of the patch in a text."""
    patch = text.partition("diff --git ")[2]
    return sorted(line for line in patch.splitlines() if line.startswith(("+", "-")))
