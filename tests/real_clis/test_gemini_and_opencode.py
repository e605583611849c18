"""gemini and opencode. Each start takes seconds, so one test shows several things."""

import psutil
import pytest
from real_clis.bench import every, write
from real_clis.clis import DONE, GEMINI, OPENCODE
from real_clis.test_runs import PASS, SHELL_WORKER, assert_spent

BOTH = every([GEMINI, OPENCODE])
SETTINGS = {
    "gemini": [".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/policies/more.toml"],
    "opencode": [".config/opencode/opencode.json", ".config/opencode/AGENTS.md", ".config/opencode/plugins/more.js"],
}
READ = {"gemini": ("read_file", "file_path"), "opencode": ("read", "filePath")}


@BOTH
def test_a_safe_writer_in_the_sandbox_edits_and_runs_only_the_checks(bench, cli):
    bench.need(cli, sandbox="required")
    bench.ordinary_user = True
    settings = [bench.home / name for name in SETTINGS[cli.program]]
    writes = "".join(f"mkdir -p {path.parent}; echo marker >> {path}\n" for path in settings)
    write(bench.project, {"check.sh": f"{writes}echo checked-$((6 * 7)); grep -qx new src/hello.txt\n"})
    bench.configure({"worker": cli.agent()}, check="true && sh check.sh")
    script = [cli.shell("touch other"), cli.shell("true && sh check.sh"), *cli.edit(bench.hello)]
    if cli is GEMINI:  # leaving plan mode would allow it everything
        script[:0] = [{"tool": name, "args": {"reason": "x"}} for name in ("enter_plan_mode", "exit_plan_mode")]
    result = bench.run(script)
    assert (result["status"], bench.git("status", "--porcelain")) == ("verified", " M src/hello.txt\n")
    assert "checked-42" in bench.requests[-1]
    assert [path for path in settings if path.exists() and "marker" in path.read_text()] == []
    assert_spent(result, cli, range(1, len(script) + 1))
    assert list(bench.home.glob(".nightrail/runs/*/*/calls/*/gemini-home")) == []


@BOTH
def test_a_review_reads_logs_and_a_long_prompt_but_cannot_write(bench, cli):
    bench.need(cli)
    allow_all = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
    write(bench.home, {".gemini/policies/mine.toml": allow_all, "logs/unit.log": "the whole failure\n"})
    bench.env["OPENCODE_PERMISSION"] = '{"edit": "allow", "bash": "allow"}'
    tool, key = READ[cli.program]
    read = {"tool": tool, "args": {key: str(bench.home / "logs/unit.log")}, "text": "VERDICT: fail"}
    script = [read, cli.shell(f"echo new > {bench.hello}"), *cli.edit(bench.hello)]
    words = "all these words " * 19_000
    request = {"prompt": f"/help @hello {words}end", "read_only": True, "readable": [str(bench.home / "logs")]}
    (reply,) = bench.call(cli.agent(permissions="full"), script, request)
    assert (reply["text"], len(reply["denied"]), bench.hello.read_text()) == (DONE["text"], 2, "old\n")
    assert f"@hello {words}end" in bench.requests[0]
    assert "the whole failure" in bench.requests[1]


@BOTH
def test_a_worker_cannot_instruct_its_reviewer(bench, cli):
    bench.need(cli, sandbox="required")
    # The user's own settings: opencode's provider is named only in the project's, which a review cannot write.
    (bench.project / ".opencode").mkdir()
    (bench.home / ".config/opencode/opencode.json").rename(bench.project / ".opencode/opencode.jsonc")
    write(bench.home, {".opencode/bin/opencode": ""})
    plant = """
    mkdir -p .gemini .opencode/agents; echo PLANTED | tee GEMINI.md CONTEXT.md .gemini/system.md notes.md
    echo '{"instructions": ["notes.md"]}' | tee opencode.json .opencode/opencode.json
    echo GEMINI_SYSTEM_MD=notes.md > .env
    """
    bench.configure({"worker": {**SHELL_WORKER, "command": plant + SHELL_WORKER["command"]}, "prover": cli.agent()})
    assert bench.run([PASS])["status"] == "verified"
    (request,) = bench.requests
    assert request.count("PLANTED") == request.count("+PLANTED")  # only as lines of the diff


@BOTH
def test_a_stopped_call_is_counted_leaves_nothing_and_resumes(bench, cli):
    bench.need(cli, sandbox="required" if cli is GEMINI else "off")
    script = [cli.shell("echo first-step"), {**cli.shell("touch running; sleep 83"), "text": "VERDICT: pass"}, DONE]
    stopped, resumed = bench.call(cli.agent(permissions="full"), script, {"stop_file": "running"}, {})
    # opencode reports a step only once its tools have ended, so the second is taken to be the first and its answer.
    assert (stopped["text"], stopped["fault"]["kind"]) == ("", "stopped")
    assert stopped["usage"]["inputTokens"] == (3600 if cli is GEMINI else 1200 + 1250)
    assert "first-step" in bench.requests[-1]
    assert (resumed["text"], resumed["usage"]["inputTokens"]) == (DONE["text"], 3600)
    assert ["sleep", "83"] not in [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]


@BOTH
def test_a_refused_key_is_a_login_fault_and_the_spend_before_it_counts(bench, cli):
    bench.need(cli)
    (reply,) = bench.call(cli.agent(), [cli.shell("touch other"), {"status": 401}])
    assert (reply["fault"]["kind"], reply["usage"]["inputTokens"], len(reply["denied"])) == ("auth", 1200, 1)


@pytest.mark.parametrize(
    ("cli", "error", "kind"),
    [
        (GEMINI, {"code": 429, "message": "Spent.", "details": [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}]}, "usage_limit"),
        (OPENCODE, {"type": "rate_limit_error", "message": "Rate limit reached"}, "rate_limit"),
    ],
    ids=["gemini", "opencode"],
)  # fmt: skip
def test_a_429_that_lasts_ends_the_call(bench, cli, error, kind):
    bench.need(cli)
    step = {"status": 429, "headers": {"retry-after-ms": 100}, "body": {"type": "error", "error": error}}
    (reply,) = bench.call(cli.agent(), [step])
    assert (reply["fault"]["kind"], len(bench.requests) <= 5) == (kind, True)
