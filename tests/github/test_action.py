"""action.yml: linted, and its last step run as a runner would."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from github.hub import SITE, TOKEN, tool
from real_clis.bench import NAMESPACE
from sample import check, writer

PROJECT = Path(__file__).parents[2]
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


def step(p, inputs=(), within=()):
    """Returns the finished process and the outputs."""
    given = (
        {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        | {"github-token": TOKEN}
        | dict(inputs)
    )
    env = {name: given[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value)[1]] for name, value in STEPS[-1]["env"].items()}
    (p.out / "nightrail").symlink_to(sys.prefix)  # in place of the step that installs it
    env |= {"RUNNER_TEMP": str(p.out), "GITHUB_OUTPUT": str(p.out / "outputs")}
    command = [*within, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[-1]["run"]]
    done = subprocess.run(command, cwd=p.root, env=p.env | env, capture_output=True, text=True, timeout=120)
    print(done.stdout, done.stderr)
    outputs = {
        name: value
        for name, _, value in re.findall(r"(?s)([\w-]+)<<(\w+)\n(.*?)\n\2\n", (p.out / "outputs").read_text())
    }
    assert outputs.keys() == ACTION["outputs"].keys()
    return done, outputs


def test_actionlint_accepts_the_action_its_steps_and_the_manuals_workflow(bare):
    [manual] = re.findall(r"(?s)```yaml\n(.*?)```", (PROJECT / "docs/github.md").read_text())
    # actionlint reads only workflows, and the metadata of the local actions that they use.
    declared = {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    inlined = {"on": declared, "jobs": {"steps": {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": STEPS}}}
    local, uses = re.subn(r"OWNER/nightrail@\S+", "./", manual)
    bare.write({".github/workflows/manual.yml": local, ".github/workflows/inlined.yml": yaml.safe_dump(inlined)})
    shutil.copy(PROJECT / "action.yml", bare.root)
    done = subprocess.run([tool("actionlint")], cwd=bare.root, env=bare.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, uses) == (0, "", 1)
    assert not [each for each in STEPS if "${{" in each.get("run", "")]


def test_verified_work_passes_and_inputs_stay_text(bare):
    goal = '--dry-run"; $(touch run) `touch run`\nstatus=verified'
    bare.simple('env > "$OUT/env"; echo fixed > code', files={"nightrail/__init__.py": "raise SystemExit(0)"})
    bare.git("mv", "--", "nightrail.yaml", "--help")
    done, outputs = step(bare, {"goal": goal, "loopfile": "--help"})
    assert (done.returncode, outputs["status"], outputs["cost-usd"], outputs["pr"]) == (0, "verified", "0.0", "")
    assert Path(outputs["journal"]).parent.name == outputs["run-id"]
    assert goal in bare.prompt("worker") and bare.read("run") is None
    assert TOKEN not in (bare.out / "env").read_text()
    first, *log, last = done.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::" and log and not done.stderr


@pytest.mark.parametrize(
    ("run", "inputs", "code", "status"),
    [
        ("false", {"auto-approve": "true"}, 2, "halted"),
        ("true", {}, 2, "parked"),
        ("true", {"auto-approve": "True"}, 0, "verified"),
        ("true", {"auto-approve": "maybe"}, 1, "error"),
        ("true", {"loopfile": "absent.yaml"}, 1, "error"),
    ],
)
def test_only_verified_passes(bare, run, inputs, code, status):
    graph = {"fix": writer(), "unit": check(run), "ship": {"role": "gate", "after": "unit"}}
    bare.setup({"worker": "touch code"}, graph, rails={"max_iterations": 1})
    done, outputs = step(bare, inputs)
    assert (done.returncode, outputs["status"]) == (code, status)


def test_an_issue_comes_back_as_a_pull_request_from_a_shallow_checkout(hub):
    p = hub.p
    p.commit()
    p.simple("touch code")
    hub.publish()
    shutil.rmtree(p.root / ".git")
    p.git("clone", "-q", "--depth=1", "git@github.localhost:acme/shop.git", str(p.out / "clone"))
    (p.out / "clone/.git").rename(p.root / ".git")
    del p.env["GH_TOKEN"]
    (p.home / ".gitconfig").unlink()
    hub.issues[3] = {"title": "Add the code", "body": ""}
    done, outputs = step(p, {"issue": "3", "pr": "true"}, NAMESPACE)
    assert (done.returncode, outputs["pr"], hub.pulls[0]["title"]) == (0, f"{SITE}/pull/1", "Add the code")
