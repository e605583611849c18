"""What a real server cannot be made to do, on a loopback one that speaks its API."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nightrail.agents.ollama import server_url
from nightrail.core.loop import Permissions
from nightrail.core.usage import Usage

PIECE = {"message": {"content": "VERDICT: pass"}, "done": False}
END = {"done": True, "done_reason": "stop", "prompt_eval_count": 30, "eval_count": 4}


@pytest.fixture
def ask(caller):
    def ask(lines, status=200, hang=False, agent=(), **fields):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                ask.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                self.send_response(status)
                self.end_headers()
                self.wfile.write("".join(json.dumps(line) + "\n" for line in lines).encode())
                self.rfile.read(int(hang))  # until the client goes

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            ask.host = f"127.0.0.1:{server.server_port}"
            env = {"OLLAMA_HOST": ask.host}
            return caller.call("ollama", {"model": "llama3", "env": env, **dict(agent)}, **fields)

    return ask


@pytest.mark.parametrize(
    ("model", "more", "unpriced"),
    [("gpt-oss:20b", {}, 0), ("gpt-oss:120b-cloud", {}, 34), ("mine", {"remote_host": "https://example.invalid"}, 34)],
)
def test_only_a_local_model_is_free(ask, model, more, unpriced):
    reply = ask([PIECE, END | more], agent={"model": model})
    assert (reply.text, reply.usage) == ("VERDICT: pass", Usage(30, 0, 4, unpriced_tokens=unpriced))


@pytest.mark.parametrize(
    ("lines", "status", "kind"),
    [
        ([{"error": "unauthorized"}], 401, "auth"),
        ([{"error": "you have reached your weekly usage limit"}], 429, "usage_limit"),
        ([{"error": "model requires more system memory"}], 500, "config"),
        ([PIECE, {"error": "the runner died"}], 200, "transient"),
        ([PIECE], 200, "transient"),
        ([PIECE, END | {"done_reason": "length"}], 200, "transient"),
    ],
)
def test_errors_and_half_answers_are_no_reply(ask, lines, status, kind):
    reply = ask(lines, status)
    assert (reply.text, reply.fault.kind) == ("", kind)


def test_a_stopped_call_is_counted_by_its_pieces(ask):
    reply = ask([PIECE] * 3, hang=True, prompt="x" * 400, stop=lambda watch: watch.text.count("pass") == 3)
    assert (reply.fault.kind, reply.usage) == ("stopped", Usage(100, 0, 3))


def test_a_diff_that_the_prompt_only_names_is_sent_whole_or_refused(ask, caller, monkeypatch):
    for name in ("named", "other"):
        (caller.folder / f"{name}.diff").write_text(f"+the last line of the {name} one")
    request = {"prompt": f"The whole of it is in {caller.folder / 'named.diff'}]", "readable": (caller.folder,)}
    ask([END], **request)
    assert [f"of the {name} one" in ask.body["messages"][0]["content"] for name in ("named", "other")] == [True, False]
    monkeypatch.setattr("nightrail.agents.ollama.MOST_DIFF_BYTES", 10)
    assert (
        "too long"
        in caller.call("ollama", {"model": "llama3", "env": {"OLLAMA_HOST": ask.host}}, **request).fault.message
    )


def test_the_context_fits_the_prompt_and_raw_flags_become_fields(ask):
    permissions = Permissions(raw={"ollama": ["--think=false", "--format", "json"]})
    ask([END], prompt="x" * 300_000, agent={"permissions": permissions})
    assert (ask.body["options"], ask.body["think"], ask.body["format"]) == ({"num_ctx": 131_072}, False, "json")


@pytest.mark.parametrize(
    ("agent", "cure"),
    [
        ({}, "ollama serve"),
        ({"model": None}, "needs a `model`"),
        ({"env": {"OLLAMA_HOST": "localhost:port"}}, "HOST:PORT"),
        ({"permissions": Permissions(raw={"ollama": ["--verbose"]})}, "Remove --verbose"),
    ],
)
def test_what_is_amiss_is_named_with_its_cure(caller, agent, cure):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = {"OLLAMA_HOST": f"127.0.0.1:{deaf.getsockname()[1]}"}
        fault = caller.call("ollama", {"model": "llama3", "env": env, **agent}).fault
    assert (fault.kind, cure in fault.message) == ("config", True)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (":9", "http://127.0.0.1:9"),
        ("[::1]", "http://[::1]:11434"),
        (' "box" ', "http://box:11434"),
        ("https://box/llm/", "https://box:443/llm"),
    ],
)
def test_each_form_of_the_host_is_read(given, url):
    assert server_url({"OLLAMA_HOST": given}) == url
