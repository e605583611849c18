"""From `init` to a verified run, and a night, on the real CLIs."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from cluster.fleet import TEMPORAL
from real_clis.bench import write
from real_clis.clis import CLAUDE, CODEX, DONE

NIGHTRAIL = Path(sys.executable).with_name("nightrail")
PASS = {"text": "VERDICT: pass\nSCORE: 0.9\nEVIDENCE: the greeting is new"}
SANDBOXES = pytest.mark.parametrize("sandbox", ["off", "required"])


@SANDBOXES
def test_init_then_run_with_claude_working_and_codex_reviewing(bench, sandbox):
    bench.need(CLAUDE, CODEX, sandbox=sandbox)
    write(bench.project, {"Makefile": "test:\n\tgrep -qx new src/hello.txt\n"})
    bench.git("add", "-A")
    bench.git("commit", "-qm", "Set up")
    command = [shutil.which("sh"), "-c", f"{NIGHTRAIL} init --yes >&2 && {NIGHTRAIL} run --json"]
    result = bench.run([*CLAUDE.edit(bench.hello), PASS], command)
    assert (result["status"], [each["adapter"] for each in result["agents"]]) == ("verified", ["claude-code", "codex"])


@SANDBOXES
def test_a_night_with_claude_working_and_codex_proving(bench, sandbox):
    bench.need(CLAUDE, CODEX, sandbox=sandbox)
    bench.configure({"worker": CLAUDE.agent(permissions="full"), "prover": CODEX.agent()}, "test -d src")
    write(bench.folder, {"queue.yaml": json.dumps({"queue": [{"goal": f"Task {number}"} for number in range(3)]})})
    script = [CLAUDE.shell("echo done > src/$NIGHTRAIL_ITEM"), DONE, PASS] * 3
    result = bench.run(script, [NIGHTRAIL, "queue", bench.folder / "queue.yaml", "--jobs", "1", "--json"])
    assert [each["outcome"] for each in result["rounds"]] == ["committed"] * 3
    assert (result["outputTokens"], bench.git("status", "--porcelain")) == (50 * sum(range(10)), "")
    assert "Proof:  proven (0.90)" in bench.git("log", "-1", "nightrail/work")


def test_a_worker_plays_a_round_with_its_own_logins(bench):
    bench.need(CLAUDE, CODEX, sandbox="required")
    bench.configure({"worker": CLAUDE.agent(permissions="full"), "prover": CODEX.agent()}, "test -d src")
    night = f"""
        {TEMPORAL} server start-dev --headless --ip 127.0.0.1 > "$HOME/server.log" 2>&1 & server=$!
        until grep -q "Temporal Server:" "$HOME/server.log"; do sleep .1; done
        (cd "$HOME"; exec {NIGHTRAIL} worker --temporal 127.0.0.1:7233 --name far >&2) & worker=$!
        set -- env -i PATH=/usr/bin:/bin HOME={bench.folder} {NIGHTRAIL}
        "$@" add "Make the greeting new" >&2
        "$@" work --temporal 127.0.0.1:7233 --json
        kill -9 $server $worker
    """
    result = bench.run([CLAUDE.shell("echo new > src/hello.txt"), DONE, PASS], [shutil.which("sh"), "-c", night])
    assert [(each["outcome"], each["worker"]) for each in result["rounds"]] == [("committed", "far")]
    assert (result["outputTokens"], bench.git("show", "nightrail/work:src/hello.txt")) == (50 * sum(range(4)), "new\n")
