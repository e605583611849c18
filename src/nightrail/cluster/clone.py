"""A worker's copy of one project: its clone, its snapshots and its worktrees. All are kept between rounds."""

import os
import threading
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import json

from nightrail.backlog.preflight import preflight
from nightrail.backlog.rounds import RoundRequest
from nightrail.cluster import packs
from nightrail.cluster.censor import Censor
from nightrail.cluster.errands import committed_exams
from nightrail.cluster.messages import Errand, Holdings, Job
from nightrail.core.errors import ConfigError, NightrailError
from nightrail.core.graph import nodes_of
from nightrail.core.loop import Loop
from nightrail.core.router import Ending
from nightrail.engine.context import Hooks
from nightrail.engine.workshop import Workshop
from nightrail.journal.home import make_private, project_id
from nightrail.workspace.files import replace_with
from nightrail.workspace.git import Git, find_repository
from nightrail.workspace.pool import Pool, Worktree
from nightrail.workspace.sandbox import use_sandbox
from nightrail.workspace.store import Store

KEPT_REF = "refs/nightrail/worker"  # so that `git gc` leaves what was sent
MOST_COMMITS_OFFERED = 500


def top_for(job: Job, cwd: Path, home: Path) -> Path:
    """The checkout that the worker was started in, if it is the job's project. Or else a clone of its own."""
    if repository := find_repository(cwd):
        known = repository.git.line("cat-file", "--batch-check", stdin="\n".join(job.landmarks).encode())
        if " commit " in known:
            return repository.top
    return home / "clones" / job.desk


class _Night(NamedTuple):
    name: str
    workshop: Workshop
    was_red: bool


class Clone:
    def __init__(self, top: Path, prefix: str, home: Path, cwd: Path, private: list[Path]) -> None:
        """`private` are paths that agents must not read."""
        root, self._cwd, self._private = Path(os.path.normpath(top / prefix)), cwd, private
        if not root.is_relative_to(top):
            raise NightrailError(f"the project's folder {prefix} is outside its repository")
        self.is_own = top.is_relative_to(home)
        if self.is_own and not (top / ".git/HEAD").exists():
            Git(make_private(top), {}).run("init", "-q", "--template=", "--object-format=sha1")
        root.mkdir(parents=True, exist_ok=True)
        self.area = make_private(home / "projects" / project_id(root))
        self.store = Store(make_private(self.area / "git"), root)
        if not (repository := self.store.repository):
            raise NightrailError(f"{root} is ignored by its repository")
        self._repository, self._git = repository, repository.git
        self.store.open()
        self.pool = Pool(self.store, self.area / "slots")
        self.censor: Censor | None = None  # the latest round's
        self._lock = threading.Lock()
        self._night: _Night | None = None
        record = self.area / "holdings.json"
        self.holdings = json.decode(record.read_bytes(), type=Holdings) if record.exists() else Holdings()
        if not self.is_own and not (repository.common_dir / "shallow").exists():
            recent = self._git.line("rev-list", "--all", f"-{MOST_COMMITS_OFFERED}").split()
            self.holdings = Holdings(recent, self.holdings.trees, shallow=False)
        elif not self._git.line("rev-parse", "-q", "--verify", KEPT_REF, ok=(0, 1)):
            self.holdings = Holdings()

    def receive(self, errand: Errand) -> str:
        """Take in its commit and its trees. Returns the commit's tree."""
        git, store, head, had = self._git, self.store, errand.request.head, self.holdings
        with self._lock:
            packs.unpack(git, errand.history)
            if had.shallow:
                self._cut_history_below(head)
            git.run("update-ref", KEPT_REF, head)
            committed = git.line("rev-parse", f"{head}^{{tree}}")
            if committed not in had.trees:
                packs.copy(git, store.git, packs.missing(git, [committed], had.trees[:1]))
            packs.unpack(store.git, errand.snapshots)
            self.holdings = Holdings([head], [committed, errand.request.tree], had.shallow)
            replace_with(self.area / "holdings.json", json.encode(self.holdings))
        return committed

    def _cut_history_below(self, commit: str) -> None:
        path = self._repository.common_dir / "shallow"
        cuts = path.read_text() if path.exists() else ""
        if commit not in cuts and not self._git.line("rev-list", "--ignore-missing", "-1", f"{commit}^", ok=(0, 128)):
            replace_with(path, f"{cuts}{commit}\n".encode())

    def workshop_for(self, errand: Errand, request: RoundRequest, slot: Worktree, hooks: Hooks) -> Workshop | Ending:
        """A night's first round here is preceded by the trial that its coordinator made too."""
        project, green = errand.project or request.loop, request.assignment.green_base
        with self._lock:
            if self.is_own and any(node.hidden for loop in (project, request.loop) for node in nodes_of(loop).values()):
                isolated = self._git.but(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
                isolated.run("read-tree", "--reset", "-u", request.head)  # hidden checks are read from here
            elif stale := errand.exams.items() - committed_exams(self.store, (project, request.loop)).items():
                return Ending("config", f"the hidden tests in {min(stale)[0]} differ here. Pull in {self.store.top}")
            if self._night is None or self._night.name != errand.night or (green and self._night.was_red):
                workshop = self._open_shop(project, errand.excludes)
                trial = partial(preflight, workshop, request.origin, slot, request.head, request.tree, hooks)
                red = trial(logins=errand.project is None)
                if red and green and not isinstance(red, Ending):
                    red = trial(logins=False)  # a flaky check should not stop a night
                if isinstance(red, Ending):
                    return red
                if red and green:
                    name, output = next(iter(red.items()))
                    return Ending("config", f'the check "{name}" is red here, and green on the coordinator.\n{output}')
                self._night = _Night(errand.night, workshop, bool(red))
            workshop = self._night.workshop.for_loop(request.loop)
            workshop.hidden += self._copies_of(workshop.hidden) if self.is_own else []
            return workshop

    def _copies_of(self, exams: list[Path]) -> list[Path]:
        """The start folder may be the project though it shares no commit with it, as an unpacked archive is."""
        inside = [os.path.relpath(each, self.store.root) for each in exams if each.is_relative_to(self.store.top)]
        places = (self._cwd / prefix / name for prefix in ("", self.store.prefix) for name in inside)
        folders = (each.resolve() for each in places if each.is_dir() and not each.is_symlink())
        copies = [each for each in folders if not self.area.is_relative_to(each)]
        repository = find_repository(self._cwd) if copies else None
        return [*copies, repository.common_dir] if repository else copies

    def _open_shop(self, loop: Loop, excludes: bytes) -> Workshop:
        self.store.open(excludes)  # the coordinator's: this machine's own would drop files that are work there
        sandboxed = use_sandbox(loop.sandbox.mode)
        try:
            workshop = Workshop(self.store, loop, sandboxed, from_commits=True)
        except ConfigError as error:
            behind = f". If it is committed, pull in {self.store.top}" * (sandboxed and not self.is_own)
            raise ConfigError(f"{error}{behind}") from None
        workshop.runs, workshop.hidden = self.area / "runs", [*workshop.hidden, *self._private]
        return workshop
