import json

import pytest

from nightrail.config.detect import detect_checks, installed_agents

UNITTEST = "import unittest\nclass T(unittest.TestCase): ...\n"


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"README": ""}, []),
        ({"tests/test_a.py": "def test_a(): ..."}, ["python3 -m pytest -q"]),
        ({"pytest.ini": "", ".venv/bin/python": ""}, [".venv/bin/python -m pytest -q"]),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, ["uv run python -m pytest -q"]),
        ({"pyproject.toml": "pytest = '*'", "poetry.lock": ""}, ["poetry run python -m pytest -q"]),
        ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"]),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, ["python3 -m unittest discover -s tests -t ."]),
        ({"tests/test_a.py": UNITTEST, "tests/test_b.py": "def test_b(): ..."}, ["python3 -m pytest -q"]),
        ({"manage.py": "", "shop/tests.py": ""}, ["python3 manage.py test"]),
        ({"pyproject.toml": "", "env/pyvenv.cfg": "", "env/test_a.py": ""}, []),
        ({"package.json": package(test="jest", lint="eslint .")}, ["npm run lint", "CI=true npm run test"]),
        ({"package.json": package(test="vitest"), "pnpm-lock.yaml": ""}, ["CI=true pnpm run test"]),
        ({"package.json": package(test="echo go && jest"), "yarn.lock": ""}, ["CI=true yarn run test"]),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, []),
        ({"package.json": package(test="echo ok", lint="eslint . || true")}, []),
        ({"package.json": "{broken"}, []),
        ({"go.mod": "", "Makefile": "test:\n"}, ["go vet ./...", "go test ./..."]),
        ({"Cargo.toml": "[workspace]"}, ["cargo test --workspace"]),
        ({"Makefile": "test := 1\nall check: a\n"}, ["make check"]),
        ({"Makefile": "test:\n", ".pre-commit-config.yaml": ""}, ["make test"]),
    ],
)
def test_checks_are_found(root, write, install, files, commands):
    install("uv", "poetry")
    write(files)
    assert [check.run for check in detect_checks(root)] == commands


def test_pre_commit_is_a_check_where_it_is_installed(root, write, install):
    install("pre-commit")
    write([".pre-commit-config.yaml"])
    assert [check.run for check in detect_checks(root)] == [
        "pre-commit run --all-files && git ls-files -zo --exclude-standard | xargs -0r pre-commit run --files"
    ]


def test_a_pytest_that_python_cannot_import_is_called_by_name(root, write, install):
    install("pytest")
    write(["pytest.ini"])
    assert [check.run for check in detect_checks(root)] == ['PYTHONPATH=".${PYTHONPATH:+:$PYTHONPATH}" pytest -q']


def test_agents_come_best_first(install):
    assert installed_agents() == []
    install("aider", "copilot", "claude")
    assert installed_agents() == ["claude-code", "copilot-cli", "aider"]
