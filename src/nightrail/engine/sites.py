"""Where a node runs: the user's folder or a pooled worktree. Verifiers of one tree share a site."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from nightrail.core.errors import ConfigError
from nightrail.core.graph import Step
from nightrail.core.ignored import instructs_agents
from nightrail.engine.checkout import Checkout
from nightrail.engine.checks import run_command
from nightrail.engine.context import Run
from nightrail.engine.job import Job
from nightrail.journal.home import state_home
from nightrail.workspace.editable import own_imports
from nightrail.workspace.folder import Folder
from nightrail.workspace.jail import Jail
from nightrail.workspace.pool import Worktree, carried


@dataclass(eq=False)
class Site:
    folder: Folder
    tree: str = ""  # what its occupants are to see
    use: str = ""  # nodes share a site only with others of the same use
    occupants: dict[str, Step] = field(default_factory=dict)
    crowded: set[str] = field(default_factory=set)  # occupants that have had company which could write
    spoiled: str = ""  # why its files no longer match `tree`
    entered: str = ""  # what it held as its first occupant came in
    ready: bool = False
    preparing: threading.Lock = field(default_factory=threading.Lock)

    @property
    def in_place(self) -> bool:
        return not isinstance(self.folder, Worktree)


class Sites:
    def __init__(self, run: Run, checkout: Checkout, hidden: tuple[Path, ...]) -> None:
        self.run, self.checkout, self.hidden = run, checkout, hidden
        self.main = Site(checkout.folder)
        self.pool: list[Site] = []
        self.alone: set[str] = set()  # steps that must have a site to themselves

    def can_write(self, step: Step) -> bool:
        return step.kind in ("writer", "check") or not self.run.state.sandboxed

    def _use(self, step: Step) -> str:
        if step.kind == "writer" or step.id in self.alone:
            return f"only {step.id}"
        # Unsandboxed, a reviewer's edits could not be told from what a check leaves.
        return "check" if step.kind == "check" or self.run.state.sandboxed else "review"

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
                slot = self.run.store.folder.parent / "pool" / str(len(self.pool))
                self.pool.append(site := Site(Worktree(self.run.store, slot)))
            site.tree, site.use, site.entered, site.ready, site.spoiled = tree, self._use(step), tree, False, ""
        return self._enter(site, step)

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

    def without_instructions(self, tree: str) -> str:
        """The tree as a reviewer gets it: with the instructions and settings that the user wrote, not the worker."""
        store, base = self.run.store, self.run.state.base
        return store.overlay(tree, base, list(filter(instructs_agents, store.paths(base, tree))))

    @property
    def planted(self) -> bool:
        """Whether the work changed such files where git ignores them."""
        return any(instructs_agents(change.path) for change in self.checkout.ignored.changes)

    def prepare(self, site: Site, job: Job) -> None:
        """Make a site fit for its job. In the job's own thread, since a checkout or `setup` may be slow."""
        run, worktree = self.run, site.folder
        if isinstance(worktree, Worktree):
            with site.preparing:
                if not site.ready:
                    worktree.reset(site.tree, run.state.base)
                    paths = carried(run.loop.workspace, self.checkout.ignored.first_entries, run.store.root)
                    worktree.carry([path for path in paths if not instructs_agents(path)], mounted=run.state.sandboxed)
                    site.ready = True
                if not run.state.sandboxed:
                    job.env |= own_imports(
                        run.store.top, worktree.top, [run.store.top / each for each in worktree.borrowed]
                    )
                if job.step.kind in ("writer", "check") and not worktree.furnished:
                    self._set_up(site, worktree, job)
        job.jail = self._jail(site, job.step)

    def _set_up(self, site: Site, worktree: Worktree, job: Job) -> None:
        if command := self.run.loop.workspace.setup:
            job.jail = self._jail(site, job.step)
            outcome = run_command(self.run, job, command)
            if outcome.void:
                return
            if not outcome.verdict or outcome.verdict.status != "pass":
                raise ConfigError(
                    f"workspace.setup failed with {outcome.verdict and outcome.verdict.evidence}:\n{outcome.reply}"
                )
            worktree.keep_as_furniture()
        worktree.furnished = True

    def _jail(self, site: Site, step: Step) -> Jail | None:
        run, store = self.run, self.run.store
        if not run.state.sandboxed:
            return None
        repository = store.repository
        own = ((store.root / step.node.hidden).resolve(),) if step.node.hidden else ()
        return Jail(
            project=store.top,
            folder=site.folder.top,
            read_only=step.kind not in ("writer", "check"),
            git_dirs=(store.top / ".git", repository.git_dir, repository.common_dir) if repository else (),
            borrowed=site.folder.borrowed if isinstance(site.folder, Worktree) else (),
            writable=tuple((store.root / Path(path).expanduser()).resolve() for path in run.loop.sandbox.writable),
            readable=(run.logs, *own, *(() if site.in_place else (store.objects,))),
            hidden=(state_home(), *(path for path in self.hidden if path not in own)),
        )
