"""Whether a change to a config file touches the part that defines a check."""

import posixpath
import tomllib
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import partial

from nightrail.core.change import Change, Read, read_text
from nightrail.core.formats import UNREADABLE, Table, dig, ini_words, parse_by_suffix, parse_json, table
from nightrail.core.protect import builds
from nightrail.core.protect.reach import Reach

# The parts of a file that matter, by name. Raises if the text does not parse.
View = Callable[[str], Table]

_BUILD_FILES: dict[str, View] = {
    "pom.xml": builds.maven,
    ".npmrc": builds.npmrc,
    "Rakefile": builds.rakefile,
    **{f"{stem}.gradle{suffix}": builds.gradle for stem in ("build", "settings") for suffix in ("", ".kts")},
    **{f"vite.config.{suffix}": builds.vite for suffix in ("js", "ts", "mjs", "mts", "cjs", "cts")},
}
_DEPENDENCY_KEYS = ("deps", "extras", "dependency_groups")


def altered_settings(change: Change, before: Read, after: Read, reach: Reach, new_tests: Collection[str]) -> str | None:
    path = change.path
    view = _shared_file(path, reach, new_tests)
    if view is None:
        if not reach.is_config(path):
            return None
        if change.kind != "modified":  # even an empty one hides the settings that came after it
            return f"settings that a check obeys were {change.kind}"
        same = parse_by_suffix(path, read_text(before, path)) == parse_by_suffix(path, read_text(after, path))
        return None if same else "settings that a check obeys were modified"
    try:
        old = view(read_text(before, path))
    except UNREADABLE:
        return None  # it defined nothing, and mending it may be the task
    try:
        new = view(read_text(after, path))
    except UNREADABLE:
        return "it does not parse, and it may hold the settings of a check"
    parts = [name for name in old | new if _canonical(old.get(name)) != _canonical(new.get(name))]
    return f"it changes what a check runs or obeys: {', '.join(parts[:3])}" if parts else None


def _shared_file(path: str, reach: Reach, new_tests: Collection[str]) -> View | None:
    """The view of a file that holds other things too."""
    folder, name = posixpath.split(path)
    if name == "pyproject.toml":
        return partial(_toml_tables, reach)
    if name in ("setup.cfg", "tox.ini"):
        return partial(_ini_sections, reach)
    if name == "package.json":
        return partial(_package_keys, reach, path)
    if name == "Cargo.toml":
        in_crate = {test.removeprefix(f"{folder}/") for test in new_tests}
        return lambda text: builds.cargo(text, in_crate) | _toml_tables(reach, text)
    if posixpath.basename(folder) == ".cargo" and name in ("config", "config.toml"):
        return builds.cargo_config
    return _BUILD_FILES.get(name)


def _toml_tables(reach: Reach, text: str) -> Table:
    document = tomllib.loads(text)
    return {f"[{key}]": dig(document, key) for tool in reach.configured for key in tool.toml.split()}


def _ini_sections(reach: Reach, text: str) -> Table:
    patterns = [pattern for tool in reach.configured for pattern in tool.ini.split()]
    sections = ini_words(text).items()
    return {f"[{name}]": body for name, body in sections if any(fnmatchcase(name, pattern) for pattern in patterns)}


def _package_keys(reach: Reach, path: str, text: str) -> Table:
    manifest = parse_json(text)
    scripts = table(manifest.get("scripts"))
    return {f'"{key}"': manifest.get(key) for tool in reach.configured for key in tool.package.split()} | {
        f'the script "{name}"': scripts.get(name) for name in sorted(reach.package_scripts.get(path, ()))
    }


def _canonical(part: object) -> object:
    """A part without tox's lists of dependencies. An empty list is the same as none."""
    if isinstance(part, dict):
        return {key: _canonical(value) for key, value in part.items() if key not in _DEPENDENCY_KEYS}
    return None if part == [] else part
