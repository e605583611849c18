import os
import shlex
import subprocess
import sys

import pytest

from nightrail.agents.shell import leftover_usage
from nightrail.core.usage import Usage

AWKWARD = """ it's "quoted" $HOME $(touch ran) `touch ran` \\n * {model} {prompt_file} é\n\n"""


@pytest.mark.parametrize(
    "command",
    [
        "cat > seen",
        "cat {prompt_file} > seen",
        "cat '{prompt_file}' - > seen",
        "printf %s {prompt} > seen",
        "printf %s '{prompt}' > seen",
        'printf %s "{prompt}" > seen',
        ': "it\'s" \\\' "$(echo \')\')"; printf %s "{prompt}" > seen',
        "# it's a comment\nprintf %s {prompt} > seen",
        ": \"$(printf %s '{prompt}' > seen)\"",
        ": `printf %s {prompt} > seen`",
        "cat <<END\nit's\nEND\nprintf %s {prompt} > seen",
        "send() { printf %s {prompt} > seen; }; send other",
    ],
)
def test_the_prompt_arrives_byte_for_byte(caller, command):
    assert caller.shell(command, prompt=AWKWARD).fault is None
    assert [(path.name, path.read_text()) for path in caller.cwd.iterdir()] == [("seen", AWKWARD)]


def test_a_here_document_takes_the_prompt_unless_it_is_quoted(caller):
    assert caller.shell("cat <<END\nit's {prompt}.\nEND", prompt=AWKWARD).text == f"it's {AWKWARD}."
    assert caller.shell("cat <<'END'\n{prompt}\nEND").fault.kind == "config"


def test_the_model_is_one_word_and_a_shell_variable_is_left_alone(caller):
    command = "model=own; printf '<%s>' {model} ${model} 'a {model} b' $#"
    assert caller.shell(command, {"model": "big one"}).text == "<big one><own><a big one b><0>"
    assert caller.shell(command).text == "<><own><a  b><0>"


@pytest.mark.parametrize("prompt", ["x" * 3_000_000, "a\0b"], ids=["long", "nul"])
def test_a_prompt_that_no_argument_can_hold_names_the_cure(caller, prompt):
    fault = caller.shell("echo {prompt}", prompt=prompt).fault
    assert (fault.kind, "{prompt_file}" in fault.message) == ("config", True)
    assert caller.shell("wc -c", prompt=prompt).text == str(len(prompt))


def test_the_environment(caller):
    command = 'echo "$OWN $NIGHTRAIL_NODE $NIGHTRAIL_BUDGET_USD"'
    reply = caller.shell(command, {"env": {"OWN": "1"}}, env={"NIGHTRAIL_NODE": "fix"}, budget_usd=10)
    assert reply.text == "1 fix 10"


def test_the_reply_is_stdout_whatever_it_holds(caller):
    reply = caller.shell(r"printf ' 401 Unauthorized \377\0 \n'; echo 'rate limit exceeded' >&2")
    assert (reply.text, reply.fault) == ("401 Unauthorized \ufffd\ufffd", None)
    assert "rate limit exceeded" in caller.watch.text


@pytest.mark.parametrize(
    ("stderr", "kind"),
    [
        ("openai.AuthenticationError: Error code: 401", "auth"),
        ("Error: Invalid API key", "auth"),
        ("HTTP 429: insufficient_quota", "auth"),
        ("curl: (22) The requested URL returned error: 429", "rate_limit"),
        ('{"type": "rate_limit_error"}', "rate_limit"),
        ('Traceback:\n  File "auth.py", line 401, in login\n    if error == 401:\nKeyError: 429', "transient"),
        ("auth.py: line 401: rate limit is undefined", "transient"),
        ("AssertionError: expected 401 Unauthorized", "transient"),
        ("shop.AuthenticationError: no such user", "transient"),
    ],
)
def test_a_failure_is_classed_by_its_stderr(caller, stderr, kind):
    reply = caller.shell(f"echo partial; printf %s {shlex.quote(stderr)} >&2; exit 1")
    assert (reply.text, reply.fault.kind, stderr in reply.fault.message) == ("", kind, True)


@pytest.mark.parametrize("command", ["no-such-program", "/dev/null", " "])
def test_a_command_that_cannot_start_is_a_config_fault(caller, command):
    assert caller.shell(command).fault.kind == "config"


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ({"timeout": 2}, "timeout"),
        ({"agent": {"idle_timeout_ms": 2000}}, "transient"),
        ({"stop": lambda watch: bool(watch.spends)}, "stopped"),
    ],
)
def test_a_call_that_is_ended_keeps_its_spend(caller, ending, kind):
    reply = caller.shell("""trap 'exit 0' INT; echo '{"costUsd": 0.5}' > $NIGHTRAIL_USAGE; sleep 30""", **ending)
    assert (reply.fault.kind, reply.usage) == (kind, Usage(cost_usd=0.5))
    assert leftover_usage(caller.call_folder, None) == reply.usage


@pytest.mark.parametrize(
    "spoil",
    [
        *(f"""echo '{{"costUsd": {bad}}}' > $f""" for bad in ("0.1", "-3", "NaN", "1e999", '"nan"', "true", "9" * 400)),
        *("echo '[' > $f", "rm $f", "rm $f; mkfifo $f", "rm $f; mkdir $f"),
    ],
    ids=range(11),
)
def test_spend_never_falls(caller, spoil):
    def go_on(watch):
        if watch.spends:
            (caller.cwd / "seen").touch()

    report = """f=$NIGHTRAIL_USAGE; echo '{"costUsd": 0.5, "inputTokens": 7}' > $f"""
    reply = caller.shell(f"{report}; until [ -f seen ]; do sleep .02; done; {spoil}", stop=go_on)
    assert reply.usage == Usage(input_tokens=7, cost_usd=0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_usage_is_read_as_other_programs_write_it(caller, encoding):
    (caller.cwd / "usage").write_text('{"costUsd": "0.25", "inputTokens": "many"}', encoding)
    assert (caller.shell("cp usage $NIGHTRAIL_USAGE").usage, caller.watch.text) == (Usage(cost_usd=0.25), "")


def test_usage_that_cannot_be_read_is_warned_of(caller):
    assert caller.shell("""echo '{"costUsd": .60}' > $NIGHTRAIL_USAGE""").usage == Usage(cost_usd=0.6)
    assert caller.shell("echo '{cost: 1}' > $NIGHTRAIL_USAGE; echo done").text == "done"
    assert "no spend was counted" in caller.watch.text


def test_tokens_without_dollars_are_priced_or_marked_unpriced(caller):
    command = """echo '{"inputTokens": 1000, "outputTokens": 100}' > $NIGHTRAIL_USAGE"""
    assert caller.shell(command, {"model": "openai/gpt-4o"}).usage.estimated_cost_usd == pytest.approx(0.0035)
    assert caller.shell(command, {"model": "home-made"}).usage == Usage(1000, 0, 100, unpriced_tokens=1100)
    assert leftover_usage(caller.cwd, None) is None


@pytest.mark.parametrize(
    "call",
    [
        r"""caller.shell("head -c 200000000 /dev/zero | tr '\\0' x; echo; echo end")""",
        """caller.play("claude-code", [], "emit({'type': 'result', 'subtype': 'success', 'total_cost_usd': 0, "
        "'modelUsage': {'gpt-4o': {'inputTokens': 1}}, 'result': '\\\\U0001f600' + 'x' * 20_000_000 + 'end'})")""",
    ],
    ids=["200 MB", "20 MB line"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_flood_takes_bounded_memory(tmp_path, call):
    code = f"""
import pathlib, re
from agents.calling import Caller
caller = Caller(pathlib.Path({str(tmp_path)!r}))
assert {call}.text.endswith("end")
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    env = {**os.environ, "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=env)) < 80 * 1024
