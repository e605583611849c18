import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.change import Change
from nightrail.core.dependencies import Dependency, added_dependencies


def added(start, edits):
    changes = [Change(path, "modified" if path in start else "added") for path in edits]
    before, after = (
        {path: (text if isinstance(text, str) else json.dumps(text)).encode() for path, text in tree.items()}.get
        for tree in (start, start | edits)
    )
    return added_dependencies(changes, before=before, after=after)


def names(start, edits):
    return [dependency.name for dependency in added(start, edits)]


def test_npm_names():
    elsewhere = ["workspace:*", "file:../a", "link:a", "../a", "me/repo", "git+ssh://h.invalid/a", "a.tgz"]
    new = {"old": "2", "@a/b": "^1", "alias": "npm:@real/name@1", "shared": "catalog:"}
    manifest = {"dependencies": {f"x{n}": spec for n, spec in enumerate(elsewhere)}, "devDependencies": new}
    found = added({"web/package.json": {"dependencies": {"old": "1"}}}, {"web/package.json": manifest})
    assert found == [Dependency("npm", name, "web/package.json") for name in ("@a/b", "@real/name", "shared")]


def test_an_alias_that_is_pointed_elsewhere_is_new():
    start = {"package.json": {"dependencies": {"a": "1"}}}
    assert names(start, {"package.json": {"dependencies": {"a": "npm:b"}}}) == ["b"]


def test_a_workspaces_own_packages_are_not_looked_up():
    start = {
        "package.json": {"workspaces": ["packages/*"]},
        "packages/ui/package.json": {"name": "@me/ui"},
        "package-lock.json": {"packages": {"node_modules/odd": {"link": True}}},
    }
    wanted = dict.fromkeys(["@me/ui", "odd", "fresh", "ui"], "*")
    edits = {"packages/app/package.json": {"dependencies": wanted}, "packages/new/package.json": {"name": "fresh"}}
    assert names(start, edits) == ["ui"]


@pytest.mark.parametrize("path", ["requirements.txt", "a/requirements-dev.txt", "requirements/base.txt"])
def test_requirements(path):
    lines = [
        "\ufeffZope.Interface[a,b] >= 1 ; python_version > '3'",
        "Old_Name==2  # kept",
        "hashed==1 \\",
        "    --hash=sha256:00",
        "bare",
        *("# comment", "-r base.txt", "-e .", "./local", "vendor/a", "a-1-py3-none-any.whl", "a-1.tar.gz"),
        *("git+https://h.invalid/a", "https://h.invalid/a.zip", "named[x] @ file:///a", "--index-url x"),
    ]
    assert names({path: "old-name"}, {path: "\r\n".join(lines)}) == ["zope-interface", "hashed", "bare"]


def test_pyproject():
    text = """
        build-system.requires = ["builder"]
        [project]
        name = "My.App"
        dependencies = ["a>=1", "sibling"]
        optional-dependencies = {x = ["b"], all = ["my-app[x]"]}
        [dependency-groups]
        dev = ["c", {include-group = "x"}]
        [tool.uv.sources]
        sibling = {workspace = true}
        [tool.poetry]
        dependencies = {python = "3", D = "1", near = {path = "../near"}}
        group.dev.dependencies = {e = {version = "1"}}
    """
    assert sorted(names({}, {"pyproject.toml": text})) == ["a", "b", "builder", "c", "d", "e"]


def test_moves_repeats_and_samples_add_nothing():
    edits = {"requirements.txt": "b", "pyproject.toml": 'project.dependencies = ["a", "b"]'}
    assert names({"requirements.txt": "a"}, edits | {"tests/fixtures/requirements.txt": "made-up"}) == ["b"]


KEYS = st.sampled_from(["dependencies", "workspaces", "packages", "name", "a"])
VALUES = st.recursive(
    st.none() | st.integers() | KEYS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(manifest=VALUES, path=st.sampled_from(["package.json", "pyproject.toml"]))
def test_a_manifest_of_any_shape_is_survived_and_reformatting_adds_nothing(manifest, path):
    assert all(dependency.path == path for dependency in added({}, {path: manifest}))
    assert added({path: json.dumps(manifest)}, {path: json.dumps(manifest, indent=2)}) == []
