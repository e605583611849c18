"""Which ignored files the rails reach."""

from collections.abc import Callable, Iterable

from nightrail.core.globs import Globs, lineage

# Folders that tools fill, and that often carry their own ignore file.
CACHES = {
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle",
    "node_modules",
}  # fmt: skip
BUILD_OUTPUT = {"build", "coverage", "dist", "htmlcov", "target", ".next", ".nuxt", ".svelte-kit", ".turbo"}


def is_cache(path: str) -> bool:
    return not CACHES.isdisjoint(path.split("/"))


def reached(
    globs: Globs, entries: Iterable[str], *, is_tracked: Callable[[str], bool], files_at: Callable[[str], list[str]]
) -> set[str]:
    """The ignored files that `globs` count. `entries` are ignored files, and ignored folders ending in `/`.

    A pattern reaches what it names. It does not reach by-products in a tracked folder that it covers,
    and its wildcards do not look into an ignored folder.
    """
    found: set[str] = set()
    if not globs:
        return found
    anchors = globs.anchors
    for entry in entries:
        path, *above = lineage(entry.rstrip("/"))
        covering = next((folder for folder in above if globs.names(folder)), None)
        if is_cache(path):  # only its very name reaches it
            named = globs.names(path) and any(path.rpartition("/")[2] in pattern for pattern in globs.patterns)
        else:
            named = globs.names(path) or bool(covering and not is_tracked(covering))
        if named:
            found.update(file for file in files_at(path) if globs.matches(file))
        elif entry.endswith("/"):
            inside = {anchor for anchor in anchors if f"{anchor}/".startswith(entry)}
            found.update(file for anchor in inside for file in files_at(anchor) if globs.matches(file))
    return found
