"""Which paths the work may touch: forbidden, protected and out of scope, judged in one place."""

import posixpath
from collections.abc import Collection, Iterable, Sequence

from nightrail.core.change import Change
from nightrail.core.globs import Globs
from nightrail.core.loop import CONFIG_NAMES, Loop, Scope


def from_the_root(given: str, roots: Iterable[str]) -> str:
    """A path as the rails name it, or "" if it is none of the project's. `roots` are the names of its folder."""
    path = posixpath.normpath(given)
    path = next((path.removeprefix(f"{root}/") for root in roots if path.startswith(f"{root}/")), path)
    return "" if path == "." or path.startswith("/") or "\0" in path else path + "/" * given.endswith("/")


class PathPolicy:
    def __init__(self, loop: Loop, config_paths: Iterable[str] = (), granted: Collection[str] = ()) -> None:
        self.config_paths = tuple(dict.fromkeys([*CONFIG_NAMES, *config_paths]))
        self.granted = frozenset(granted)
        self.scope = loop.scope if isinstance(loop.scope, Scope) else Scope(free=loop.scope)
        self.forbidden = Globs(loop.rails.forbidden_paths, ignore_case=True)
        self.protected = Globs(loop.protect if isinstance(loop.protect, list) else [])
        self._configs = {path.casefold() for path in self.config_paths}
        self._free, self._additive = Globs(self.scope.free), Globs(self.scope.additive)

    def closed(self, changes: Iterable[Change]) -> list[Change]:
        """The changes that the rails judge. This is the one place where a grant opens a path."""
        return [change for change in changes if change.path not in self.granted or self.is_config(change.path)]

    def is_config(self, path: str) -> bool:
        return path.casefold() in self._configs

    def is_forbidden(self, path: str) -> bool:
        return self.is_config(path) or self.forbidden.matches(path)

    def forbidden_in(self, changes: Iterable[Change]) -> list[str]:
        return sorted({change.path for change in self.closed(changes) if self.is_forbidden(change.path)})

    def protected_in(self, changes: Sequence[Change]) -> dict[str, str]:
        return {change.path: change.kind for change in self.closed(changes) if self.protected.matches(change.path)}

    def out_of_scope(self, changes: Sequence[Change]) -> dict[str, str]:
        if not (self.scope.enforce and (self._free or self._additive)):
            return {}
        found = {}
        for change in self.closed(changes):
            if self._free.matches(change.path):
                continue
            if not self._additive.matches(change.path):
                found[change.path] = f"{change.kind}, and outside the scope"
            elif change.kind != "added":
                found[change.path] = f"{change.kind}, where only new files are allowed"
        return found
