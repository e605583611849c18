"""The one dialect of path patterns: in rails, scope, `when` and `carry`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

WILDCARD = re.compile(r"[*?\[]")


def normalise(pattern: str) -> str:
    return re.sub(r"^(\./|/|\.$)+", "", pattern).rstrip("/")


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    while path:
        yield path
        path = path.rpartition("/")[0]


class Globs:
    """Patterns over paths from the project's root. A pattern that matches a folder covers its contents."""

    def __init__(self, patterns: Iterable[str], *, ignore_case: bool = False) -> None:
        self.patterns = list(patterns)
        self._ignore_case = ignore_case
        cleaned = [_composed(normalise(pattern)) or "**" for pattern in self.patterns]
        self._literals = {self._fold(pattern) for pattern in cleaned}
        self._wild = _compile([pattern for pattern in cleaned if WILDCARD.search(pattern)], ignore_case)
        # `src/*` means the files in src, so only a pattern written as a folder's name reaches further down.
        folders = [
            pattern
            for pattern, typed in zip(cleaned, self.patterns, strict=True)
            if WILDCARD.search(pattern) and (typed.endswith("/") or "*" not in pattern.rpartition("/")[2])
        ]
        self._wild_folders = _compile(folders, ignore_case)
        stems = [re.sub(r"(^\*+|/\*+)+$", "", pattern) for pattern in cleaned]
        self._stems = {self._fold(stem) for stem in stems}
        self._wild_stems = _compile([stem for stem in stems if WILDCARD.search(stem)], ignore_case)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def matches(self, path: str) -> bool:
        if path.startswith("../"):
            return False
        path = _composed(path)
        if self._wild and self._wild.match(path):
            return True
        return any(
            self._fold(name) in self._literals or (self._wild_folders and self._wild_folders.match(name))
            for name in lineage(path)
        )

    def names(self, path: str) -> bool:
        """Whether a pattern picks out this very file or folder, rather than all that some folder holds."""
        path = _composed(path)
        return self._fold(path) in self._stems or bool(self._wild_stems and self._wild_stems.match(path))

    @property
    def anchors(self) -> list[str]:
        """The part of each pattern before its first wildcard, and the pattern taken literally."""
        cleaned = [normalise(pattern) for pattern in self.patterns]
        return [*cleaned, *(re.sub(r"/?[^/]*[*?\[].*", "", pattern) for pattern in cleaned)]

    def _fold(self, path: str) -> str:
        return path.casefold() if self._ignore_case else path


def _composed(text: str) -> str:
    """Finder stores an accent as a character of its own, and a keyboard types it as part of its letter."""
    return unicodedata.normalize("NFC", text)


def _compile(patterns: list[str], ignore_case: bool) -> re.Pattern[str] | None:
    if not patterns:
        return None
    from wcmatch import glob  # most loops have no wildcard, and need not pay for the import

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | (glob.IGNORECASE if ignore_case else glob.CASE)
    # Brackets may also be part of a name, as in `app/[id]/*.tsx`.
    literal = [pattern.replace("[", r"\[").replace("]", r"\]") for pattern in patterns if "[" in pattern]
    return re.compile("|".join(glob.translate([*patterns, *literal], flags=flags, limit=0)[0]))
