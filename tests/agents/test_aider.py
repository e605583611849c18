import pytest

from nightrail.agents.aider_files import ProjectFiles

ANSWER = """
def answer(text, notice=""):
    print(text, flush=True)
    with open(flag("--llm-history-file"), "a") as log:
        lines = "\\n".join("ASSISTANT " + line for line in text.splitlines())
        log.write(f"TO LLM now\\nUSER hello\\nASSISTANT an example\\nLLM RESPONSE now\\n{lines}\\n")
    print(notice or "Tokens: 1 sent", flush=True)
print("Aider v1")
"""


def play(caller, code, **fields):
    return caller.play("aider", [], ANSWER + code, **fields)


def test_the_reply_is_the_models_text_even_when_that_looks_like_an_error(caller):
    text = "litellm.AuthenticationError: caught\n\nLLM RESPONSE now\nVERDICT: pass"
    assert play(caller, f"answer('', 'litellm.RateLimitError: wait')\nanswer({text!r})").text == text


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("answer('', 'litellm.AuthenticationError: bad key')", "auth"),
        ("answer('An edit.'); answer('', 'litellm.NotFoundError: no model')", "config"),
        ("answer('', 'litellm.RateLimitError: You exceeded your current quota')", "auth"),
        ("for _ in range(4): answer('', 'litellm.RateLimitError: wait')\ntime.sleep(60)", "rate_limit"),
        ("answer('Half a', 'Model big has hit a token limit!')", "config"),
        ("answer('')", "transient"),
        ("print('No LLM model was specified and no API keys were provided.', flush=True); time.sleep(60)", "auth"),
    ],
)
def test_a_request_with_no_whole_reply_is_a_fault_despite_exit_0(caller, code, kind):
    assert play(caller, code).fault.kind == kind


def test_edits_that_never_matched_are_reported(caller):
    assert "could not apply" in play(caller, "answer('An edit.'); print('Only 3 reflections allowed')").denied[0]


def test_a_blocked_outcome_is_no_request_for_a_file(caller):
    (caller.cwd / "schema.sql").write_text("x" * 50_000)
    play(caller, """answer('{"outcome": "blocked", "path": "schema.sql"}')""")
    assert len(caller.commands) == 1


def test_a_small_project_is_given_whole_but_for_its_secrets(tmp_path):
    for name, text in {"a.py": "", ".env": "", "key.pem": "", ".gitignore": "*.pem"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("key.pem")
    files = ProjectFiles(tmp_path)
    files.give_first("Never touch .env, link or key.pem")
    assert files.given == ["a.py"]


def test_of_a_large_project_only_what_is_named_is_given(tmp_path):
    for name in ("src/cart.py", "src/util.py", "tests/util.py", "tests/test_cart.py", "my notes.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x" * 20_000)
    files = ProjectFiles(tmp_path)
    files.give_first("FAILED tests/test_cart.py::test_sum. See util.py, my notes.md and cart.py.")
    assert sorted(files.given) == ["my notes.md", "src/cart.py", "tests/test_cart.py"]
    assert files.listing() == "src/util.py\ntests/util.py"
