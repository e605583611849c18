"""The user's folder during a run: seeing what changed in it, and moving it to a tree with nothing lost."""

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from nightrail.core.events import Dropped, FolderChanged, TreeChanged
from nightrail.core.ignored import is_cache
from nightrail.engine.context import Run
from nightrail.engine.pinned import Pinned
from nightrail.engine.rails import Rails
from nightrail.workspace.folder import Folder
from nightrail.workspace.new_files import remember_touched

AT_WORK = "at-work"  # beside a folder's index, naming the run that has not yet accounted for the folder


class Checkout:
    def __init__(self, run: Run, folder: Folder, rails: Rails) -> None:
        self.run, self.folder, self.rails, self.ignored = run, folder, rails, rails.ignored
        self.tree = folder.tree  # what the folder should hold; what checks leave in it comes on top
        self.unwatched = False  # whether time has passed since the last look
        self.exposed = False  # whether, in that time, a node could have written here
        self._saw_git = (folder.top / ".git").exists()
        self._repository = run.store.repository if folder.top == run.store.top else None  # a worktree has its own
        self._records = run.folder / "repository"

    @property
    def is_secluded(self) -> bool:
        """Whether only the run's own writers and checks can change the folder."""
        return self.run.state.sandboxed and self.folder.top != self.run.store.top

    def open(self) -> None:
        """Note that the run is at work, and the state of the user's repository if no sandbox keeps agents out."""
        self.folder.index.with_name(AT_WORK).write_text(self.run.folder.name)
        self.folder.at_rest = False
        if (repository := self._repository) and not self.run.state.sandboxed:
            from nightrail.workspace.repository import record_repository

            record_repository(repository.git_dir, repository.common_dir, self._records)

    def mend_repository(self) -> bool:
        """Undo what an unsandboxed node did to the repository or the state. True if it also wiped the user's work."""
        run, repository = self.run, self._repository
        if not (repository or self._saw_git) and (self.folder.top / ".git").exists():
            self._saw_git = True
            run.alert(
                "git-created", "warning", "the work made a .git folder: read its config and hooks before you use it"
            )
        if run.state.sandboxed:
            return False
        if run.store.mend():
            run.alert("state-tampered", "critical", "something changed the settings of the snapshots; that was undone")
        if not (repository and self._records.exists()):
            return False
        from nightrail.workspace.repository import restore_repository

        restored = restore_repository(repository.git_dir, repository.common_dir, self._records)
        if restored.notes:
            code = "git-tampered" if restored.tampered else "git-restored"
            told = " ".join(restored.notes)
            run.alert(code, "critical" if restored.lost else "warning" if restored.tampered else "info", told)
        return restored.wiped

    def capture(self) -> str:
        """A snapshot after a writer, whatever it did to git or to the ignore rules."""
        folder, wiped = self.folder, self.mend_repository()
        before = folder.tree
        self.rails.capture(self.ignored)
        if wiped:
            self._bring_back_uncommitted(before)
        self.unwatched = self.exposed = False
        return folder.tree

    def _bring_back_uncommitted(self, before: str) -> None:
        """A stash or a hard reset takes the user's uncommitted work with it. That is no edit of the agent's."""
        store, state = self.run.store, self.run.state
        dirty = store.uncommitted(state.base)
        now = self.folder.tree
        wiped = dirty.intersection(store.paths(before, now)) - store.uncommitted(now)
        self.folder.checkout(store.overlay(now, before, wiped))

    def absorb(self) -> None:
        """Take in whatever changed in the folder while no node was working there."""
        if not self.unwatched or self.is_secluded:
            return
        by: Literal["user", "outside"] = "outside" if self.exposed else "user"
        seen = self.folder.tree
        known = self.ignored.now
        now = self.capture() if self.exposed else self.folder.snapshot()
        self.unwatched = False
        if now != seen:
            paths = self.run.store.paths(seen, now)
            self.tree = self.run.store.overlay(self.tree, now, paths)
            self.take_in(by, seen, now, paths)
            self.run.emit(FolderChanged(tree=now))
        if now != seen or known != self.ignored.now:
            self.rails.judge()

    def take_in(
        self,
        by: Literal["user", "check", "crash", "outside"],
        seen: str,
        now: str,
        paths: Collection[str],
        node: str | None = None,
    ) -> None:
        """Add the change to `paths` between two snapshots to the run's tree. The user's also moves the base."""
        store, state = self.run.store, self.run.state
        if not paths:
            return
        changed = store.overlay(seen, now, paths)

        def applied(tree: str) -> str:
            return store.merge(seen, tree, changed) or store.overlay(tree, now, paths)

        base = applied(state.base) if by == "user" else state.base
        self.run.emit(TreeChanged(by=by, tree=applied(state.tree), base=base, paths=tuple(paths), node=node))

    def hold(self, tree: str, why: str | None = None) -> None:
        """Make the folder hold `tree`. Whatever it holds that the run's tree does not is first kept, and listed."""
        folder, store = self.folder, self.run.store
        if folder.tree != tree:
            if in_the_way := folder.in_the_way(tree):
                folder.snapshot(also=in_the_way)
            if lost := set(store.paths(self.tree, folder.tree)).intersection(store.paths(folder.tree, tree)):
                self.run.emit(
                    Dropped(
                        reason=why or "left by a check",
                        kept=folder.tree,
                        against=self.tree,
                        paths=tuple(sorted(lost)),
                        by_product=not why,
                    )
                )
            folder.checkout(tree)
        if why is None:
            self._restore_ignored(sorted(self.ignored.by_products), "a check left it")
        self.tree = tree
        if self.run.state.folder != tree:
            self.run.emit(FolderChanged(tree=tree))

    def put_back(self, paths: Collection[str] | None, why: str) -> str:
        """Take `paths`, or all the work, back to how the user had them. Returns the tree that is left."""
        run, state = self.run, self.run.state
        tree = state.base if paths is None else run.store.overlay(state.tree, state.base, paths)
        if tree != state.tree:
            run.emit(Dropped(reason=why, kept=state.tree, against=tree, paths=run.store.paths(tree, state.tree)))
            self.ignored.move_back(self.ignored.first, run.store.paths(tree, state.tree))
        self.hold(tree)
        if paths is not None and not paths:
            return tree
        if self.folder.snapshot() != tree:  # files that the work's own ignore rules hid
            self.hold(tree, why)
        self.folder.restore_modes(path for path in self.folder.changed_modes() if paths is None or path in paths)
        self.ignored.look()
        self._restore_ignored(
            [each.path for each in self.ignored.file_changes if paths is None or each.path in paths], why
        )
        return tree

    def _restore_ignored(self, paths: Collection[str], why: str) -> None:
        if paths:
            aside = self._aside()
            self.ignored.restore(paths, aside)
            self.run.alert("put-back", "info", f"put back {', '.join(paths)}, as {why}. What was there is in {aside}")

    def set_aside_ignored(self, node: str) -> None:
        """With no sandbox, a reviewer could leave an ignored file for the checks to find."""
        known = set(self.ignored.entries)
        self.ignored.look()
        if new := [
            entry.rstrip("/") for entry in self.ignored.new_entries if entry not in known and not is_cache(entry)
        ]:
            aside = self._aside()
            for path in new:
                (aside / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.folder.root / path, aside / path)
            self.ignored.look()
            self.run.alert("put-back", "info", f'moved {", ".join(new)}, which came as "{node}" ran, to {aside}')

    def _aside(self) -> Path:
        return self.run.folder / "put-back" / str(self.run.state.seq)

    def close(self) -> None:
        """Note what the run did to watched files, for `undo`. From here on, changes in the folder are the user's."""
        ignored = self.ignored
        if changes := ignored.file_changes:
            pinned = Pinned.load(self.run.folder)
            for path in (change.path for change in changes):
                first = pinned.edits[path][0] if path in pinned.edits else ignored.first.manifest.get(path)
                pinned.edits[path] = first, ignored.now.get(path)
            pinned.save(self.run.folder)
        if self._repository:
            remember_touched(self.folder, self.run.state.base, self.tree)
        self.folder.index.with_name(AT_WORK).unlink(missing_ok=True)
        self.folder.at_rest = self.is_secluded
