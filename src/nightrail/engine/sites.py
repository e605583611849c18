"""Where a node runs: the user's folder or a pooled worktree. Verifiers of one tree share a site."""

import os
import shutil
import threading
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct, field

from nightrail.core.graph import Step
from nightrail.core.instructions import IMPORTERS, follows_imports, instructions_from, instructs_agents
from nightrail.core.loop import stronger
from nightrail.engine.checkout import Checkout
from nightrail.engine.context import Run
from nightrail.engine.ignored_files import IgnoredFiles
from nightrail.engine.job import Job
from nightrail.workspace.folder import Folder
from nightrail.workspace.git import split
from nightrail.workspace.new_files import remember_touched, showing_files
from nightrail.workspace.pool import Worktree

MOST_SCRIPT_BYTES = 100_000


class Site(Struct, eq=False):
    folder: Folder
    in_place: bool  # the run's own folder: the user's, or a round's worktree
    tree: str = ""  # what its occupants are to see
    use: str = ""  # nodes share a site only with others of the same use
    occupants: dict[str, Step] = field(default_factory=dict)
    crowded: set[str] = field(default_factory=set)  # occupants that have had company which could write
    spoiled: str = ""  # why its files no longer match `tree`
    entered: str = ""  # what it held as its first occupant came in
    ready: bool = False
    ignored: IgnoredFiles | None = None  # in a worktree, while a writer is at work
    preparing: threading.Lock = field(default_factory=threading.Lock)


class Sites:
    def __init__(self, run: Run, checkout: Checkout) -> None:
        self.run, self.checkout = run, checkout
        self.main = Site(checkout.folder, in_place=True, ready=True)
        self.pool: list[Site] = []
        self.alone: set[str] = set()  # steps that must have a site to themselves
        self._instructions: dict[str, Callable[[str], bool]] = {}  # by the base tree

    def can_write(self, step: Step) -> bool:
        return step.kind in ("writer", "check") or not self.run.state.sandboxed

    def _use(self, step: Step) -> str:
        if step.kind == "writer" or step.id in self.alone:
            return f"only {step.id}"
        return "check" if step.kind == "check" else "review"  # a check may change files as a reviewer reads them

    def _admits(self, site: Site, step: Step, tree: str) -> bool:
        return site.tree == tree and site.use == self._use(step) and not site.spoiled

    def enter_main(self, step: Step, tree: str) -> Site | None:
        """The user's folder, if it is free or may be shared. It only ever moves on to the run's present tree."""
        main, checkout = self.main, self.checkout
        if main.occupants:
            return self._enter(main, step) if self._admits(main, step, tree) else None
        if tree not in (checkout.tree, self.run.state.tree):
            return None
        if tree != checkout.tree or step.kind == "writer":
            checkout.hold(tree)
        main.tree, main.use, main.entered = tree, self._use(step), main.folder.tree
        return self._enter(main, step)

    def enter_worktree(self, step: Step, tree: str) -> Site:
        # One that holds the tree already also holds what the checks before this one left.
        site = next((site for site in self.pool if self._admits(site, step, tree) and step.kind != "writer"), None)
        if site is None:
            site = next((site for site in self.pool if not site.occupants), None)
            if site is None:
                self.pool.append(site := self.new_worktree(str(len(self.pool))))
            site.tree, site.use, site.entered, site.ready, site.spoiled = tree, self._use(step), tree, False, ""
        return self._enter(site, step)

    def new_worktree(self, name: str) -> Site:
        return Site(Worktree(self.run.store, self.main.folder.index.parent / "pool" / name), in_place=False)

    def _enter(self, site: Site, step: Step) -> Site:
        if self.can_write(step):
            site.crowded.update(site.occupants)
        if any(map(self.can_write, site.occupants.values())):
            site.crowded.add(step.id)
        site.occupants[step.id] = step
        return site

    def leave(self, site: Site, step: Step) -> None:
        del site.occupants[step.id]
        site.crowded.discard(step.id)

    def withheld(self, step: Step, tree: str) -> list[str]:
        """The changed files that a reviewer gets as the user wrote them, since its CLI takes them as instructions."""
        base, loop = self.run.state.base, self.run.loop
        paths = self.run.store.paths(base, tree)
        follows = any(follows_imports(loop.agents[name], self._script) for name in stronger(loop, step.agent or ""))
        if paths and follows and base not in self._instructions:
            self._instructions[base] = self._find_instructions(base)
        return list(filter(self._instructions[base] if paths and follows else instructs_agents, paths))

    def _script(self, word: str) -> bytes | None:
        path = shutil.which(word) or os.path.join(self.run.store.root, os.path.expandvars(os.path.expanduser(word)))
        small = os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) < MOST_SCRIPT_BYTES
        return Path(path).read_bytes() if small else None

    def _find_instructions(self, base: str) -> Callable[[str], bool]:
        store, folder, first = self.run.store, self.main.folder, self.checkout.ignored.first
        present = map(store.outer, split(folder.git.run("ls-files", "-z", "--", *IMPORTERS)))
        sources = list(filter(instructs_agents, (*present, *store.paths(base, folder.tree), *first.manifest)))
        if not sources:
            return instructions_from((), lambda _: None, first.links)
        with store.readers(base) as (tracked,):
            ignored = self.checkout.ignored.first_content
            return instructions_from(sources, lambda path: tracked(path) or ignored(path), first.links)

    @property
    def planted(self) -> bool:
        """Whether the work changed such files where git ignores them."""
        return any(instructs_agents(change.path) for change in self.checkout.ignored.file_changes)

    def prepare(self, site: Site, job: Job) -> None:
        """Make a site fit for its job. In the job's own thread, since a checkout or `setup` may be slow."""
        workshop, folder = self.run.workshop, site.folder
        job.env |= workshop.variables(folder)
        job.command = workshop.command(folder, job.step.node.run or "")
        job.jail = workshop.jail(folder, job.step)
        if job.step.kind not in ("writer", "check"):
            ignored = [change.path for change in self.checkout.ignored.file_changes]
            job.env_file_changed = ".env" in (*ignored, *self.run.store.paths(self.run.state.base, site.tree))
        if not isinstance(folder, Worktree):
            if job.step.kind == "check" and (repository := self.run.store.repository):
                with site.preparing:
                    touched = remember_touched(folder, self.run.state.base, job.tree)
                    nested = tuple(folder.nested_repositories)
                    paths = [path for path in touched if not path.startswith(nested)]
                    self._show(job, paths, repository.top, repository.git_dir, repository.common_dir)
            return
        with site.preparing:
            if not site.ready:
                workshop.reset(folder, site.tree)
                site.ready = True
                job.jail = workshop.jail(folder, job.step)
            if job.step.kind in ("writer", "check") and not folder.swept:
                folder.sweep()
                workshop.furnish(folder, self.run.state.base, lambda: self.run.must_stop(job.cancel))
                if site.in_place:
                    self.checkout.ignored.look()
            if job.step.kind == "check":
                folder.present(job.tree)
                top = self.run.store.top if workshop.sandboxed else folder.top
                self._show(job, folder.deleted, top, top / ".git", top / ".git")
                job.jail = workshop.jail(folder, job.step)
            if job.step.kind == "writer":
                folder.swept, folder.presented = False, ""
                if not site.in_place:
                    site.ignored = IgnoredFiles(self.run.loop, self.checkout.rails.policy, folder)
                    site.ignored.begin(site.tree)
                    folder.tenant.write_text(f"{self.run.folder.name}\n{site.tree}\n{job.step.id}")

    def _show(self, job: Job, paths: Collection[str], top: Path, git_dir: Path, common_dir: Path) -> None:
        if paths:
            first = showing_files(top, git_dir.resolve(), common_dir / "objects", paths, self.run.logs)
            job.env["PATH"] = os.pathsep.join([first, *os.get_exec_path(os.environ | job.env)])
