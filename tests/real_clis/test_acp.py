"""The acp adapter, with gemini and opencode as the agents."""

import json

import pytest
from real_clis.bench import CHECK
from real_clis.clis import DONE, GEMINI, OPENCODE
from real_clis.test_runs import PASS

ASKING = {"permission": "ask", "agent": {"title": {"disable": True}}, "experimental": {"continue_loop_on_deny": True}}
AGENTS = {
    "gemini": {"adapter": "acp", "command": "gemini --acp --skip-trust", "model": GEMINI.model},
    "opencode": {
        "adapter": "acp",
        "command": "opencode acp",
        "model": OPENCODE.model,
        "env": {"OPENCODE_CONFIG_CONTENT": json.dumps(ASKING)},
    },
}


@pytest.mark.parametrize(("worker", "prover"), [(GEMINI, OPENCODE), (OPENCODE, GEMINI)], ids=lambda cli: cli.program)
def test_one_works_under_the_safe_preset_and_the_other_reviews(bench, worker, prover):
    sandbox = "required" if worker is GEMINI else "off"
    bench.need(worker, prover, sandbox=sandbox)
    target = bench.project / "src/ignored.txt"  # the engine would put back any other file
    (bench.project / ".gitignore").write_text("ignored.txt\n")
    bench.configure(
        {"worker": AGENTS[worker.program], "prover": AGENTS[prover.program]}, check=f"{CHECK} && echo $((6*7))th"
    )
    work = [worker.shell("touch other"), worker.edit(bench.hello)[0], worker.shell(f"{CHECK} && echo $((6*7))th"), DONE]
    result = bench.run([*work, prover.edit(target)[0], PASS])
    assert (result["status"], bench.git("status", "--porcelain")) == ("verified", " M src/hello.txt\n")
    assert (target.exists(), "42th" in bench.requests[3], len(bench.requests)) == (False, True, 6)
    # opencode reports dollars for every request, and gemini tokens.
    calls = {worker.program: 1 + 2 + 3 + 4, prover.program: 5 + 6}
    assert result["costUsd"] == pytest.approx(0.00381 * calls["opencode"], abs=1e-4)
    assert result["estimatedCostUsd"] == pytest.approx(0.00264 * calls["gemini"], rel=0.05)


def test_a_refused_key_is_a_login_fault_and_the_spend_before_it_counts(bench):
    bench.need(GEMINI)
    (reply,) = bench.call(
        AGENTS["gemini"], [GEMINI.shell("true"), {"status": 401}], {"prompt": "/help " + "words " * 50_000}
    )
    assert (reply["fault"]["kind"], reply["usage"]["estimatedCostUsd"] > 0) == ("auth", True)
    assert "words " * 50_000 in bench.requests[0]
