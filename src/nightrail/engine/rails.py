"""Judging the work against the rails: the interlocks, which abort, and the rest, which make a pass red."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from nightrail.core.change import Change, Read
from nightrail.core.digest import clip, signature
from nightrail.core.events import Failure
from nightrail.core.globs import WILDCARD
from nightrail.core.grants import lapse
from nightrail.core.interlocks import check_interlocks, searchable
from nightrail.core.router import Ending
from nightrail.engine.context import Run
from nightrail.engine.hiding import newly_hidden
from nightrail.engine.ignored_files import IgnoredFiles
from nightrail.workspace.folder import Folder

if TYPE_CHECKING:
    from nightrail.core.dependencies import Dependency
    from nightrail.engine.registries import Lookup

MOST_LISTED = 50
MOST_PATCH_CHARS = 4000
CURES = {
    "protect": "These paths are protected. Put them back exactly as they were, and mend the code instead:",
    "scope": "These paths are outside the scope. Put them back exactly as they were:",
    "no_weaker_tests": "The tests are weaker than they were. Put back what was removed or skipped:",
    "verify_deps": "These dependencies do not exist in the registry. Remove or correct them:",
}


class Rails:
    def __init__(self, run: Run, ignored: IgnoredFiles) -> None:
        self.run, self.ignored, self.policy = run, ignored, ignored.policy
        self.red: list[Failure] = []
        self.elsewhere: list[Change] = []  # what this pass's writers did to the ignored files of their worktrees
        self._judged: tuple[object, list[Failure]] = None, []
        self._lookups: dict[Dependency, Lookup] = {}

    @property
    def _commands(self) -> list[str]:
        own = (step.node.run for step in self.run.graph if step.node.run)
        return [*own, *self.run.state.started.origin.project_checks]

    def judge(self) -> None:
        """Apply every rail to the work as it stands. An abort halts the run; the rest set `red`."""
        crossed = self.crossed_by(self.run.state.tree)
        if isinstance(crossed, Ending):
            self.run.halt(crossed)
        else:
            self.red = crossed

    def crossed_by(self, tree: str, more: Sequence[Change] = ()) -> Ending | list[Failure]:
        """What the rails make of a tree, together with `more` changes to ignored files."""
        run, state = self.run, self.run.state
        changes = run.store.changes(state.base, tree)
        unseen = [*self.ignored.changes(state.base), *self.elsewhere, *more]
        linked = dict(self.ignored.through_links([*changes, *unseen]))
        everything = [*changes, *unseen, *linked]
        settings = self._settings(tree, changes)
        if abort := check_interlocks(run.loop.rails.prod_patterns, settings, self.policy, everything):
            return abort
        if lapsed := self._lapsed(everything):
            return lapse(lapsed)
        if self._judged[0] != (case := (state.base, tree, everything, run.graph)):
            found = {"protect": self.policy.protected_in(everything), "scope": self.policy.out_of_scope(changes)}
            if (everything or state.strongest) and (
                isinstance(run.loop.protect, str) or run.loop.no_weaker_tests or run.loop.verify_deps
            ):
                with self._readers(state.base, tree, state.strongest or state.base) as (before, after, floor):
                    closed = self.policy.closed([*changes, *linked])
                    found["protect"] |= self._tampering(closed, before, after) | self._steering(unseen)
                    found["no_weaker_tests"] = self._weakening(tree, self.policy.closed(changes), before, after, floor)
                    found["verify_deps"] = self._invented(changes, before, after)
            for change, real in linked.items():
                if change.path in found["protect"]:
                    found["protect"][real] = f"{change.path} is a link to it"
            self._judged = case, [self._failure(tree, rail, paths) for rail, paths in found.items() if paths]
        return self._judged[1]

    @property
    def strayed(self) -> bool:
        """Whether the work has touched railed files that no tree holds."""
        changes = [*self.ignored.changes(self.run.state.base), *self.elsewhere]
        return bool(self.policy.forbidden_in(changes)) or any(
            self.ignored.env_files.matches(each.path) for each in changes
        )

    def capture(self, ignored: IgnoredFiles) -> str:
        """A snapshot of a folder after a writer, with the railed files that it hid from git."""
        folder, base = ignored.folder, self.run.state.base
        folder.snapshot_work(base)
        ignored.look()
        # An ignore file that ignores itself, in a folder that holds work, is work too.
        if rules := [entry for entry in ignored.new_entries if entry.rpartition("/")[2] == ".gitignore"]:
            folder.snapshot(also=rules)
        hidden = [
            path
            for path in newly_hidden(folder, base, ignored.new_entries, self.policy.forbidden)
            if path not in ignored.now
        ]
        if hidden:
            folder.snapshot(also=self.railed([Change(path, "added") for path in hidden], folder))
        return self._with_line_endings_back(folder)

    def _with_line_endings_back(self, folder: Folder) -> str:
        """Where git converts line endings, a railed file that differs only in those has not been changed."""
        store, base = self.run.store, self.run.state.base
        modified = [change for change in store.changes(base, folder.tree) if change.kind == "modified"]
        if modified and store.converts_line_endings:
            with store.readers(base, folder.tree) as readers:
                versions = {change: [read(change.path) or b"" for read in readers] for change in modified}
            same = [
                change
                for change, (old, new) in versions.items()
                if old != new and old.replace(b"\r\n", b"\n") == new.replace(b"\r\n", b"\n")
            ]
            if same:
                folder.checkout(
                    store.overlay(folder.tree, base, [*self.railed(same, folder), *self.policy.out_of_scope(same)])
                )
        return folder.tree

    @contextmanager
    def _readers(self, *trees: str) -> Iterator[list[Read]]:
        """These read through the links that the user had."""
        links = self.ignored.first.links
        with self.run.store.readers(*trees) as readers:
            yield [partial(lambda read, path: read(links.get(path, path)), read) for read in readers]

    def _steering(self, unseen: Sequence[Change]) -> dict[str, str]:
        if not isinstance(self.run.loop.protect, str):
            return {}
        from nightrail.core.protect import steers_runner

        return {
            each.path: f"an ignored file that steers the tests was {each.kind}"
            for each in self.policy.closed(unseen)
            if steers_runner(each.path)
        }

    def _lapsed(self, changes: Sequence[Change]) -> tuple[str, ...]:
        used = self.policy.granted.intersection(change.path for change in changes)
        return tuple(sorted(used.difference(self.run.hooks.still_granted()))) if used else ()

    def railed(self, changes: Sequence[Change], folder: Folder) -> list[str]:
        """Those of the changes on disk that are forbidden or protected."""

        def on_disk(path: str) -> bytes | None:
            return (folder.root / path).read_bytes() if (folder.root / path).is_file() else None

        with self._readers(self.run.state.base) as (before,):
            tampered = self._tampering(changes, before, on_disk)
        return [*self.policy.forbidden_in(changes), *self.policy.protected_in(changes), *tampered]

    def _settings(self, tree: str, changes: Sequence[Change]) -> Iterator[tuple[str, str]]:
        """Every text in which a production address could reach a check or an agent."""
        store, globs = self.run.store, self.ignored.env_files
        names = [*globs.patterns, *filter(globs.matches, self.ignored.now)]
        if any(WILDCARD.search(pattern) or pattern.startswith("/") for pattern in globs.patterns):
            names += filter(globs.matches, store.files(tree))
        for name in dict.fromkeys(names):
            if (self.ignored.folder.root / name).is_file():
                yield name, searchable((self.ignored.folder.root / name).read_bytes())
        if unsynced := [change.path for change in changes if globs.matches(change.path)]:
            with store.readers(tree) as (read,):  # a worktree's edits are not in the folder yet
                yield from [(name, searchable(read(name) or b"")) for name in unsynced]
        for variable, value in os.environ.items():
            yield f"the variable {variable}", value
        for name, agent in self.run.loop.agents.items():
            yield from ((f'the variable {variable} of agent "{name}"', value) for variable, value in agent.env.items())

    def _tampering(self, changes: Sequence[Change], before: Read, after: Read) -> dict[str, str]:
        mode = self.run.loop.protect
        if not isinstance(mode, str):
            return {}
        from nightrail.core.protect import tampering

        # A script that gives a review's verdict is as much the judge of the work as one that a check runs.
        reviewers = (self.run.loop.agents[step.agent or ""] for step in self.run.graph if step.kind == "review")
        commands = [*self._commands, *(agent.command for agent in reviewers if agent.command)]
        return tampering(
            changes, before=before, after=after, commands=commands, allow_new_tests=mode == "existing-tests"
        )

    def _weakening(
        self, tree: str, changes: Sequence[Change], before: Read, after: Read, floor: Read
    ) -> dict[str, str]:
        if not self.run.loop.no_weaker_tests:
            return {}
        from nightrail.core.strength import weakening

        since = self.policy.closed(self.run.store.changes(self.run.state.strongest or tree, tree))
        weaker = partial(weakening, after=after, commands=self._commands)
        return weaker(changes, before=before) or weaker(since, before=floor)

    def _invented(self, changes: Sequence[Change], before: Read, after: Read) -> dict[str, str]:
        if not self.run.loop.verify_deps:
            return {}
        from nightrail.core.dependencies import added_dependencies
        from nightrail.engine.registries import look_up

        added = added_dependencies(changes, before=before, after=after)
        new = [each for each in added if each not in self._lookups]
        for lookup in look_up(new, self.run.store.root, before, started_at=self.run.state.started.ts / 1000):
            self._lookups[lookup.dependency] = lookup
            if lookup.status == "young":
                self.run.alert("young-dependency", "info", lookup.detail)
            elif lookup.status == "unreachable":
                self.run.halt(Ending("registry", f"verify_deps could not reach the registry: {lookup.detail}"))
        missing: dict[str, list[str]] = {}
        for dependency in added:
            if self._lookups[dependency].status == "missing":
                missing.setdefault(dependency.path, []).append(self._lookups[dependency].detail)
        return {path: " ".join(details) for path, details in missing.items()}

    def _failure(self, tree: str, rail: str, found: dict[str, str]) -> Failure:
        run, state = self.run, self.run.state
        paths = sorted(found)
        lines = [CURES[rail], *(f"{path}: {found[path]}" for path in paths[:MOST_LISTED])]
        if len(paths) > MOST_LISTED:
            lines.append(f"and {len(paths) - MOST_LISTED} more")
        reverted = run.store.overlay(tree, state.base, paths)
        if rail in ("protect", "scope") and (patch := next(run.store.diff(tree, reverted), b"")):
            lines += [
                "This patch puts them back. Edit the files, or use `git apply`: `git checkout` may be refused.",
                clip(patch.decode(errors="replace"), MOST_PATCH_CHARS),
            ]
        authors = {name for name in run.graph.writers if not state.touched.get(name, set()).isdisjoint(paths)}
        concerns = tuple(sorted(authors or run.graph.writers))
        return Failure(rail, "\n".join(lines), signature(paths), concerns, rail=True, paths=tuple(paths))
