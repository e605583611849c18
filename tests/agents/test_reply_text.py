import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.agents.lines import LONG_LINE, JsonLines
from nightrail.agents.reply_text import LIMIT, ReplyText, bounded
from nightrail.core.verdict import parse_verdict

FILLER = "some prose, café\n" * 9000
PIECES = [
    *("VERDICT: pass", "VERDICT: fail", "**Verdict:** pass", "SCORE: 0.1", "> ", " or fail", "```", "~~~", "`"),
    *("1. ", "Final ", "</think>"),
    *("\n", "\n", "\n", FILLER, "x" * 70_000, " " * 70_000, "é" * 70_000, "```\n" * 20_000),
]


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from([1000, 65_536, 10**7]))
def test_cutting_never_makes_a_pass(pieces, step):
    whole, reply = "".join(pieces) + "\nVERDICT: pass", ReplyText()
    for start in range(0, len(whole), step):
        reply.add(whole[start : start + step])
    cut = reply.text()
    assert len(cut.encode()) <= LIMIT
    assert cut == whole or len(whole.encode()) > LIMIT
    assert parse_verdict(cut).status != "pass" or parse_verdict(whole).status == "pass"


@pytest.mark.parametrize(
    ("middle", "end", "status"),
    [
        ("", "VERDICT: pass", "pass"),
        ("VERDICT: pass\n", "", "pass"),
        ("```\ncode\n```\n" * 500, "VERDICT: pass", "pass"),
        ("x" * 500_000 + "\n", "VERDICT: pass", "pass"),
        ("VERDICT: fail\n", "VERDICT: pass", "error"),
        ("```\n", "VERDICT: pass\n```", "error"),
        ("SCORE: 0.2\n", "VERDICT: pass", "fail"),
        ("1. Final verdict: fail\n", "VERDICT: pass", "error"),
        ("1. ```\n", "VERDICT: pass\n```", "error"),
    ],
    ids=["end", "middle", "code", "long line", "conflict", "quote", "score", "loose conflict", "quote in a list"],
)
def test_a_long_reply_keeps_its_meaning(middle, end, status):
    cut = bounded(f"First.\n{FILLER * 2}{middle}{FILLER * 2}{end}")
    assert (cut[:6], parse_verdict(cut).status) == ("First.", status)


def test_a_reply_has_no_nul_or_lone_surrogate():
    assert bounded("a\0b\ud800c") == "a\ufffdb?c"


@pytest.mark.parametrize("step", [4099, 65_536])
def test_a_huge_json_line_keeps_its_small_fields_and_its_verdicts(step):
    prose = 'a "quote", \\ and é\n' * 100_000
    stream = json.dumps({"text": f"{prose}VERDICT: fail\n{prose}end", "cost": 2}) + '\n{"next": 1}\n'
    lines = JsonLines()
    huge, following = (event for at in range(0, len(stream), step) for event in lines.feed(stream[at : at + step]))
    assert (huge["cost"], following, parse_verdict(huge["text"]).status) == (2, {"next": 1}, "fail")
    assert huge["text"].endswith('a "quote", \\ and é\nend')


@pytest.mark.parametrize(
    "junk",
    ["plain", "[1]", '{"cut": ', '{"a":' * 100_000, "x" * 5 * LONG_LINE, '{"a": "' + "\\q" * LONG_LINE],
    ids=["text", "list", "torn", "deep", "long", "escapes"],
)
def test_a_line_that_is_no_object_is_skipped(junk):
    assert list(JsonLines().feed(junk + '\n{"ok": true}\n')) == [{"ok": True}]
