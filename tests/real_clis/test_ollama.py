"""The real Ollama server, running a model that the test makes."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from real_clis.bench import HERE, write
from real_clis.test_runs import SHELL_WORKER
from real_clis.tiny_model import CONTEXT, tiny_model

ANSWER = "VERDICT: pass\nSCORE: 0.9\nEVIDENCE: the greeting is new"
AGENT = {"adapter": "ollama", "model": "tiny"}
SERVED = """
ollama serve 2>"$HOME/ollama.log" >&2 & server=$!
trap 'kill $server; wait' EXIT
until ollama list >/dev/null 2>&1; do kill -0 $server || exit; sleep 0.1; done
ollama create tiny -f "$HOME/Modelfile" >/dev/null 2>&1
"$@"
"""


def served(bench, *command):
    bench.need(SimpleNamespace(program="ollama"), sandbox="required")
    (bench.home / "tiny.gguf").write_bytes(tiny_model(ANSWER))
    write(bench.home, {"Modelfile": "FROM ./tiny.gguf\nPARAMETER num_thread 1\n"})
    return bench.run([], ["sh", "-c", SERVED, "sh", *command])


def test_a_local_review_is_counted_and_free(bench):
    bench.configure({"worker": SHELL_WORKER, "prover": AGENT})
    result = served(bench, Path(sys.executable).with_name("nightrail"), "run", "--json")
    assert (result["status"], result["inputTokens"] > 500, result["outputTokens"]) == ("verified", True, 2)
    assert (result["costUsd"], result["estimatedCostUsd"], result["unpricedTokens"]) == (0, 0, 0)


def test_a_prompt_that_the_model_cannot_hold_is_refused_and_not_cut(bench):
    requests = [{"prompt": "x" * (CONTEXT - 100)}, {"prompt": "x" * (CONTEXT + 100)}]
    write(bench.folder, {"calls.json": json.dumps({"agent": AGENT, "requests": requests})})
    fitting, long = served(bench, sys.executable, HERE / "call_adapter.py", bench.folder / "calls.json")
    assert (fitting["text"], long["text"], long["fault"]["kind"]) == (ANSWER, "", "config")
    assert "context length" in long["fault"]["message"]


def test_doctor_names_a_model_that_is_not_there(bench):
    bench.configure({"worker": SHELL_WORKER, "prover": AGENT, "spare": {**AGENT, "model": "other"}})
    findings = served(bench, Path(sys.executable).with_name("nightrail"), "doctor", "--json")["findings"]
    details = {finding["subject"]: finding["detail"] for finding in findings}
    assert (details["agent prover"], "`ollama pull other`" in details["agent spare"]) == ("ollama", True)
