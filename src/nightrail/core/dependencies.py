"""`verify_deps`: the registry packages that a change starts to depend on."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from nightrail.core.change import Change, Read, read_text
from nightrail.core.formats import array, dig, leniently, parse_json, table
from nightrail.core.globs import lineage
from nightrail.core.protect.layout import is_sample, is_test

Ecosystem = Literal["npm", "pypi"]


class Dependency(Struct, frozen=True):
    ecosystem: Ecosystem
    name: str  # as the registry knows it
    path: str  # the manifest that names it


_NPM_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_NPM_ALIAS = re.compile(r"npm:(@?[^@]++)")
_NPM_ELSEWHERE = re.compile(r"(?!catalog:).*(?:[:/]|\.(?:tgz|tar|tar\.gz)$)|\.")
_REQUIREMENTS_FILE = re.compile(r"(?:^|/)(?:[\w.-]{0,60}requirements[^/]*|requirements/[^/]+)\.(?:txt|in)$")
# A name, then extras, then anything but the `@` of a URL or the `/` of a path.
_REQUIREMENT = re.compile(
    r"\s*+([A-Za-z0-9][\w.-]*+)(?<!\.whl)(?<!\.zip)(?<!\.gz)\s*+(?:\[[^\]]*+\])?\s*+(?:$|[<>=!~;(#\\-])"
)
_PYPROJECT_LISTS = ("project.dependencies", "build-system.requires", "tool.uv.dev-dependencies")
_PYPROJECT_GROUPS = ("project.optional-dependencies", "dependency-groups", "tool.pdm.dev-dependencies")
_POETRY_ELSEWHERE = {"path", "git", "url", "file", "source"}


def added_dependencies(changes: Sequence[Change], *, before: Read, after: Read) -> list[Dependency]:
    """Each new name once. One that only moved between the changed manifests is not new."""
    manifests = [(change.path, *reader) for change in changes if (reader := _reader(change.path))]
    known = {(ecosystem, name) for path, ecosystem, names in manifests for name in names(read_text(before, path))}
    known |= {(ecosystem, _own_name(path, after)) for path, ecosystem, _ in manifests}
    added = []
    for path, ecosystem, names in manifests:
        fresh = [name for name in dict.fromkeys(names(read_text(after, path))) if (ecosystem, name) not in known]
        local = _LOCAL_NAMES[ecosystem](path, fresh, after) if fresh else set()
        known.update((ecosystem, name) for name in fresh if name not in local)
        added += [Dependency(ecosystem, name, path) for name in fresh if name not in local]
    return added


def _reader(path: str) -> tuple[Ecosystem, Callable[[str], Iterator[str]]] | None:
    name = posixpath.basename(path)
    if "node_modules" in path.split("/") or (is_test(path) and is_sample(path)):
        return None
    if name == "package.json":
        return "npm", _package_names
    if name == "pyproject.toml":
        return "pypi", _pyproject_names
    return ("pypi", _requirement_names) if _REQUIREMENTS_FILE.search(path) else None


def _package_names(text: str) -> Iterator[str]:
    manifest = leniently(parse_json, text)
    for section in _NPM_SECTIONS:
        for name, spec in table(manifest.get(section)).items():
            if alias := _NPM_ALIAS.match(str(spec)):
                yield alias[1]
            elif not _NPM_ELSEWHERE.match(str(spec)):
                yield name


def _requirement_names(text: str) -> Iterator[str]:
    return (_normalise(match[1]) for line in text.split("\n") if (match := _REQUIREMENT.match(line)))


def _pyproject_names(text: str) -> Iterator[str]:
    document = leniently(tomllib.loads, text)
    lists = [dig(document, key) for key in _PYPROJECT_LISTS]
    lists += [group for key in _PYPROJECT_GROUPS for group in table(dig(document, key)).values()]
    yield from _requirement_names("\n".join(spec for specs in lists for spec in array(specs) if isinstance(spec, str)))
    poetry = table(dig(document, "tool.poetry"))
    for group in (poetry, *table(poetry.get("group")).values()):
        for name, spec in (table(dig(group, "dependencies")) | table(dig(group, "dev-dependencies"))).items():
            if name != "python" and all(_POETRY_ELSEWHERE.isdisjoint(table(choice)) for choice in array(spec)):
                yield _normalise(name)


def _normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _own_name(path: str, read: Read) -> str:
    if path.endswith("package.json"):
        return str(leniently(parse_json, read_text(read, path)).get("name", ""))
    document = leniently(tomllib.loads, read_text(read, path)) if path.endswith(".toml") else {}
    return _normalise(str(dig(document, "project.name") or dig(document, "tool.poetry.name") or ""))


def folders_above(path: str) -> list[str]:
    """From the file's own folder up to the project's root."""
    return [*lineage(posixpath.dirname(path)), ""]


def _workspace_packages(path: str, names: list[str], read: Read) -> set[str]:
    """npm links a workspace's package whatever version is asked for, so the spec does not tell."""
    local = set()
    for folder in folders_above(path):
        declared = leniently(parse_json, read_text(read, posixpath.join(folder, "package.json"))).get("workspaces")
        patterns = [str(pattern) for pattern in array(dig(declared, "packages") or declared)]
        if not patterns:
            continue
        lock = leniently(parse_json, read_text(read, posixpath.join(folder, "package-lock.json")))
        for name in names:
            homes = (re.sub(r"\*+", "*", pattern).replace("*", name.rpartition("/")[2]) for pattern in patterns)
            manifests = (posixpath.normpath(posixpath.join(folder, home, "package.json")) for home in homes)
            linked = dig(table(lock.get("packages")).get(f"node_modules/{name}"), "link")
            if linked or any(_own_name(manifest, read) == name for manifest in manifests):
                local.add(name)
    return local


def _uv_sources(path: str, names: list[str], read: Read) -> set[str]:
    """uv takes these from a path, a repository or an index of their own. Members inherit the workspace's."""
    texts = (read_text(read, posixpath.join(folder, "pyproject.toml")) for folder in folders_above(path))
    sources = (table(dig(leniently(tomllib.loads, text), "tool.uv.sources")) for text in texts)
    return {_normalise(name) for source in sources for name in source}.intersection(names)


_LOCAL_NAMES = {"npm": _workspace_packages, "pypi": _uv_sources}
