"""Shared by the tests of nights."""

import json

BRANCH = "nightrail/work"
OWN_FILE = 'echo done > "$NIGHTRAIL_ITEM"'
SCHEMA = "db/schema"
RAILED = {"files": {SCHEMA: "mine\n"}, "rails": {"forbidden_paths": ["db/"]}}
BLOCKED = "echo '" + json.dumps({"outcome": "blocked", "path": SCHEMA, "reason": "needs a column"}) + "'"


def add(p, *ids):
    for name in ids:
        assert p.cli("add", f"Task {name}", "--id", name).returncode == 0


def work(p, *args):
    done = p.cli("work", "--json", *args)
    print(done.stderr)
    result = json.loads(done.stdout)
    assert done.returncode == (0 if all(each["state"] == "done" for each in p.json("items")) else 2)
    return result


def outcomes(result):
    return [(each["item"], each["outcome"]) for each in result["rounds"]]


def item(p, name):
    return next(each for each in p.json("items") if each["id"] == name)


def landed(p):
    """The items on the branch, oldest first."""
    lines = p.git("log", "--reverse", "--format=%B", BRANCH).splitlines()
    return [line.split()[1] for line in lines if line.startswith("Nightrail-Item:")]


def message(p):
    return p.git("log", "-1", "--format=%B", BRANCH)
