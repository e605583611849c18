"""The checks of a round see what a clone of its commit would."""

import sys

import pytest
from backlog.nights import add, item, landed, work

NOTHING_BAD = "! git grep -q BAD -- '*.py'"


@pytest.mark.parametrize("more", ["", "git rm -q --cached old.py; echo BAD > old.py; rm new.py"])
def test_a_check_that_asks_git_for_the_files_sees_all_the_work(p, more):
    p.simple(f"echo BAD > new.py; {more}", NOTHING_BAD, files={"old.py": ""})
    add(p, "a")
    work(p, "--rounds", "1")
    assert item(p, "a")["lastFailure"].startswith("gate red: unit")


def test_git_lists_no_file_that_the_work_deleted(p):
    p.simple("mv old new", "git ls-files -z | xargs -0 cat", files={"old": "x"})
    add(p, "a")
    work(p)
    assert landed(p) == ["a"]


@pytest.mark.parametrize("by", ["variable", "config"])
def test_a_round_does_not_build_in_cargos_shared_folder(p, by):
    shared = p.out / "target"
    files = {".cargo/config.toml": f'[build]\ntarget-dir = "{shared}"\n'} if by == "config" else {}
    p.env |= {"CARGO_TARGET_DIR": str(shared)} if by == "variable" else {}
    p.simple("touch new", 'mkdir "$CARGO_TARGET_DIR" && touch "$CARGO_TARGET_DIR/built"', files=files)
    add(p, "a")
    work(p)
    assert (landed(p), shared.exists()) == (["a"], False)


def test_nor_in_one_that_names_the_checkout_by_its_full_path(p):
    p.env["CARGO_TARGET_DIR"] = str(p.root / "target")
    p.simple("touch new", 'mkdir "$CARGO_TARGET_DIR" && test -d target', files={".gitignore": "target"})
    add(p, "a")
    work(p)
    assert (landed(p), (p.root / "target").exists()) == (["a"], False)


def test_a_diff_shows_what_the_work_deleted(p):
    p.simple("rm golden/a; touch new", "git diff --exit-code -- golden/", files={"golden/a": "x"})
    add(p, "a")
    work(p, "--rounds", "1")
    assert item(p, "a")["lastFailure"].startswith("gate red: unit")


def test_a_check_that_needs_a_folder_beside_the_project_is_explained(bare):
    (bare.root.parent / "sibling").touch()
    bare.simple("touch new", 'cat "$(dirname "$PWD")/sibling"')
    assert "a folder beside the project needs an absolute path" in bare.cli("doctor").stdout


def test_git_lists_nothing_that_is_carried(p):
    check = "test -e .env && ! git ls-files | grep env"
    p.simple("touch new", check, files={".env": "A=1", ".git/info/exclude": ".env"})
    add(p, "a")
    work(p)
    assert landed(p) == ["a"]


@pytest.mark.parametrize(
    ("worker", "check"),
    [("touch key; chmod 600 key", 'test -n "$(find key -perm 600)"'), ("git init -q s; touch s/f", "test -d s/.git")],
)
def test_work_that_leans_on_a_mode_or_a_nested_repository_does_not_land(bare, worker, check):
    bare.simple(worker, check)
    add(bare, "a")
    work(bare, "--rounds", "1")
    assert item(bare, "a")["lastFailure"].startswith("gate red: unit")


def test_a_pipe_or_socket_that_an_agent_leaves_is_gone_before_the_checks(bare):
    bind = "import socket; socket.socket(socket.AF_UNIX).bind('src/server.sock')"
    worker = f'touch new; mkfifo pipe; {sys.executable} -c "{bind}"'
    bare.simple(worker, "! test -e pipe -o -e src/server.sock", files={"src/old": ""})
    add(bare, "a")
    work(bare)
    assert landed(bare) == ["a"]
