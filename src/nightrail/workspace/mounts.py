"""Turn a jail into the mounts that make it, outermost first."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from nightrail.workspace import places
from nightrail.workspace.jail import Jail

# `hidden` is empty and read-only. `scratch` is empty, writable and thrown away.
Access = Literal["read", "write", "hidden", "scratch"]

ROOT = Path("/")
TEMP = Path("/tmp")


class Mount(NamedTuple):
    target: Path  # as the jail sees it
    source: Path  # on the host
    access: Access

    def below(self, target: Path) -> "Mount":
        """What this mount already shows at a deeper path."""
        return Mount(target, self.source / target.relative_to(self.target), self.access)


def plan_mounts(jail: Jail, env: Mapping[str, str]) -> list[Mount]:
    """The mounts for a command with environment `env`. Creates the caches and mount points that they need."""
    plan = _Plan(jail)
    homes = [*places.named_by(env, "HOME"), *places.named_by(os.environ, "HOME")]
    python = _real(Path(sys.base_prefix))  # the reaper's
    # Of two rules for one path, the later wins.
    plan.show("write", [cache for cache in places.caches(env) if not plan.is_private(cache)])
    plan.show("write", places.named_by(env, "TMPDIR"))
    plan.show("read", [ROOT, python, *homes, *places.environments_in_caches(env)])
    plan.show("write", [TEMP])
    plan.show("scratch", {*places.sockets(env), *places.sockets(os.environ)})
    plan.show("write", jail.writable)
    plan.show_work()
    if plan.is_worktree:
        plan.borrow(jail.borrowed)
        plan.borrow([str(python.relative_to(plan.project))] if python.is_relative_to(plan.project) else [])
    plan.show("read", jail.readable)
    plan.lend(jail.lent)
    plan.show_git()
    plan.show("hidden", jail.hidden)
    plan.drop_planted([*homes, jail.project, *jail.git_dirs, *jail.hidden])
    return plan.in_order()


class _Plan:
    def __init__(self, jail: Jail) -> None:
        self.project, self.folder = _real(jail.project), _real(jail.folder)
        self.is_worktree = self.project != self.folder
        self._jail = jail
        self._hidden = [_real(path) for path in jail.hidden]
        self._borrowed = [self.project / name for name in jail.borrowed]
        self._rules: list[tuple[Mount, Path | None]] = []  # with the path as given, if that led through a link

    def is_private(self, path: Path) -> bool:
        return _is_within(_real(path), self._hidden)

    def show(self, access: Access, paths: Iterable[Path]) -> None:
        for path in filter(os.path.exists, map(self._in_worktree, paths)):
            real = _real(path)
            link = None if real == path else path
            if not self.is_worktree or not real.is_relative_to(self.project):
                self._add(Mount(self._target(real), real, access), link)
            elif _is_within(real, self._borrowed) and access != "read":
                # The checkout's own folders take no writes from a worktree.
                self._add(Mount(real, real, "scratch" if access == "write" else access), link)

    def show_work(self) -> None:
        self._add(Mount(self.project, self.folder, "read" if self._jail.read_only else "write"))
        if self.is_worktree:  # Its own path would be a way round every rule for the project's.
            self._add(Mount(self.folder, self.folder, "hidden"))

    def borrow(self, names: Iterable[str]) -> None:
        for name in names:
            source, mount_point = _real(self.project / name), self.folder / name
            if not source.is_dir() or self.is_private(source) or _real(mount_point) != mount_point:
                continue
            with suppress(OSError):  # bubblewrap cannot make it in read-only work, and will name any other fault
                mount_point.mkdir(parents=True, exist_ok=True)
            self._add(Mount(self.project / name, source, "read"))
            self.show("scratch", [self.project / name / cache for cache in places.SCRATCH_IN_BORROWED])

    def lend(self, links: Iterable[Path]) -> None:
        for link in links:
            self._add(Mount(_real(link.parent) / link.name, _real(link), "read"))

    def show_git(self) -> None:
        git_dirs = [_real(path) for path in (*self._jail.git_dirs, self.project / ".git")]
        if self.is_worktree:
            git_dirs = [path for path in git_dirs if not path.is_relative_to(self.project)]
        self._rules = [
            (mount, link)
            for mount, link in self._rules
            # A submodule's or a linked worktree's checkout may itself lie in a git folder.
            if mount.access != "write" or mount.target == self.project or not _is_within(mount.target, git_dirs)
        ]
        self.show("read", [path for path in git_dirs if not self.is_private(path)])
        self.show("read", [path for name in self._jail.nested if not self.is_private(path := self.project / name)])
        # git-lfs writes here even for `git status`.
        self.show("scratch", [path / "lfs" for path in git_dirs if not self.is_private(path / "lfs")])

    def drop_planted(self, trusted: list[Path]) -> None:
        """Follow no link that an earlier command could have made: a writable `build -> ~` would open HOME."""
        suspects = [(mount, link) for mount, link in self._rules if link and not _only_guards(mount)]
        if not suspects:
            return
        known_links = {link for path in trusted for link in _links_to(path)}
        direct = {mount.target: mount for mount, link in self._rules if not link or link in trusted}
        open_folders = [self.folder, *(mount.source for mount, _ in suspects if mount.access == "write")]

        def is_planted(link: Path) -> bool:
            enclosing = _enclosing(self._target(link), direct)
            is_writable = _is_within(link, open_folders) or (enclosing is not None and enclosing.access == "write")
            return is_writable and link not in known_links

        for mount, path in suspects:
            if any(map(is_planted, _links_to(path))):
                self._rules.remove((mount, path))

    def in_order(self) -> list[Mount]:
        rules = {mount.target: mount for mount, _ in self._rules}
        mounts: dict[Path, Mount] = {}
        for mount in sorted(rules.values(), key=lambda mount: len(mount.target.parts)):
            parent = _enclosing(mount.target, mounts)
            if parent and mount.target != self.project and _adds_nothing(mount, parent):
                continue
            if parent and parent.access == "write":
                # A mount point cannot be renamed, but a folder above it can, and the next jail would miss it.
                between = [path for path in reversed(mount.target.parents) if parent.target in path.parents]
                mounts |= {path: parent.below(path) for path in between}
            mounts[mount.target] = mount
        return list(mounts.values())

    def _add(self, mount: Mount, link: Path | None = None) -> None:
        self._rules.append((mount, link))

    def _in_worktree(self, path: Path) -> Path:
        """Where the host keeps what the jail sees at `path`."""
        for project in (self.project, self._jail.project) if self.is_worktree else ():
            if path.is_relative_to(project):
                name = path.relative_to(project)
                return (self.project if _is_within(self.project / name, self._borrowed) else self.folder) / name
        return path

    def _target(self, source: Path) -> Path:
        return self.project / source.relative_to(self.folder) if source.is_relative_to(self.folder) else source


def _only_guards(mount: Mount) -> bool:
    return mount.access == "hidden" or (mount.access == "scratch" and mount.source.is_socket())


def _adds_nothing(mount: Mount, parent: Mount) -> bool:
    if mount.access in ("hidden", "scratch") and parent.access == "hidden":
        return True
    if mount.target.parts[1] in ("dev", "proc") and parent.target == ROOT:
        return False  # The jail has its own of these.
    return mount.access != "scratch" and mount == parent.below(mount.target)


def _enclosing(target: Path, mounts: Mapping[Path, Mount]) -> Mount | None:
    return next((mounts[path] for path in target.parents if path in mounts), None)


def _links_to(path: Path) -> Iterator[Path]:
    """Every symbolic link that is followed on the way to `path`."""
    for step in (path, *path.parents):
        if step.is_symlink() and step.exists():
            link = _real(step.parent) / step.name
            yield link
            yield from _links_to(link.parent / link.readlink())


def _is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
