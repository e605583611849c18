"""Rails that miss the project's files."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

from nightrail.config.files import is_env_file, project_files
from nightrail.config.findings import KeyPath, dotted, quoted
from nightrail.config.rules import Problem, path_rails, warning
from nightrail.core.globs import WILDCARD, Globs, normalise
from nightrail.core.loop import Loop, Rails

_FORBIDDEN, _ENV_FILES = ("rails", "forbidden_paths"), ("rails", "prod_env_files")
Listing = Callable[[], list[str]]


def problems(loop: Loop, root: Path) -> Iterator[Problem]:
    files = cache(lambda: list(project_files(root)))  # most configs need no walk of the whole project
    for key, patterns in path_rails(loop).items():
        # The default env file may well be absent, and is worth no walk unless production is looked for.
        optional = Rails().prod_env_files if key == _ENV_FILES else []
        if patterns == optional and not loop.rails.prod_patterns:
            continue
        unlisted = cache(partial(_unlisted_env_files, patterns, files))
        for index, pattern in enumerate(patterns):
            if deeper := _missed_env_file(pattern, key, unlisted):
                advice = f"To cover every depth, write {quoted(f'**/{pattern}')}."
                message = f"{quoted(pattern)} in {dotted(key)} does not match {quoted(deeper)}. {advice}"
                yield warning("L027", (*key, index), message)
            elif pattern not in optional and not pattern.startswith("!") and not _matches(pattern, key, root, files):
                message = f"{quoted(pattern)} in {dotted(key)} matches no file.{_advice(pattern, files)}"
                yield warning("L026", (*key, index), message)


def _unlisted_env_files(patterns: list[str], files: Listing) -> list[str]:
    return list(filterfalse(Globs(patterns).matches, filter(is_env_file, files())))


def _missed_env_file(pattern: str, key: KeyPath, unlisted: Listing) -> str | None:
    if key[0] == "scope" or "/" in pattern or not pattern.startswith(".env"):
        return None
    same_name = Globs([pattern])
    return next((path for path in unlisted() if same_name.matches(Path(path).name)), None)


def _matches(pattern: str, key: KeyPath, root: Path, files: Listing) -> bool:
    if key == _ENV_FILES and os.path.isfile(root / pattern):
        return True  # an env file may lie outside the project
    path = normalise(pattern)
    if ".." in path.split("/"):
        return False
    if os.path.lexists(root / path):
        return True
    globs = Globs([pattern], ignore_case=key == _FORBIDDEN)
    # A pattern may name a dependency folder, which the walk of the whole project leaves out.
    folder = WILDCARD.split(path)[0].rpartition("/")[0]
    return any(map(globs.matches, project_files(root, folder))) or any(map(globs.matches, files()))


def _advice(pattern: str, files: Listing) -> str:
    if re.search(r"\{[^{,]*+,[^}]*+\}|,\s", pattern):
        return " List each alternative as a glob of its own."
    if "\\" in pattern:
        return ' Separate folders with "/".'
    deeper = f"**/{normalise(pattern)}"
    if any(map(Globs([deeper]).matches, files())):
        return f" Globs start at the project's root. Did you mean {quoted(deeper)}?"
    return ""
