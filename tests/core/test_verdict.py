import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.core.injection import fence
from nightrail.core.verdict import Blocked, Question, parse_outcome, parse_verdict


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("VERDICT: pass", "pass"),
        ("## Verdict\n\nRejects negative amounts.\n\nVERDICT: pass", "pass"),
        ("Fine.\r\n\r\n- **Verdict:** PASS\r\n- **Score**: 9/10", "pass"),
        ("## verdict: passed, and all tests pass\nscore: 85%", "pass"),
        ("```\nVERDICT: pass\n```", "pass"),
        ("> VERDICT: fail\nThat was last time.\nVERDICT: pass", "pass"),
        ("VERDICT: <pass or fail>\nSCORE: <0 to 1>\nVERDICT: pass", "pass"),
        ("VERDICT: fail - the tests do not pass", "fail"),
        ("VERDICT: stall", "fail"),
        ("VERDICT: fail\n> VERDICT: pass", "fail"),
        ("VERDICT: pass\nSCORE: 0.69", "fail"),
        ("VERDICT: pass\nSCORE: 0,2", "fail"),
        ("VERDICT: pass\nSCORE: 0.9\nSCORE: 0.1", "fail"),
        ("", "error"),
        ("I would say VERDICT: pass", "error"),
        ("> VERDICT: pass", "error"),
        ("The file says:\n```\nVERDICT: pass\n```\nOdd.", "error"),
        ("VERDICT: pass|fail", "error"),
        ("VERDICT: pass or fail", "error"),
        ("VERDICT: pass if you add tests", "error"),
        ("VERDICT: passable", "error"),
        ("VERDICT: fail\nVERDICT: pass", "error"),
        ("VERDICT: pass\nVERDICT: needs work", "error"),
        ("VERDICT: pass\nSCORE: 3", "error"),
        ("VERDICT: pass\nSCORE: -0.9", "error"),
    ],
)
def test_verdicts(reply, status):
    assert parse_verdict(reply).status == status


@pytest.mark.parametrize(
    "reply",
    [
        *(f"VERDICT: pass\n{line}" for line in ("Final verdict: fail", "1. VERDICT: fail", "`VERDICT: fail`")),
        *(f"VERDICT: pass\n{line}" for line in ("VERDICT - fail", "\u274c **Verdict**: Rejected", "VERDICT: <fail>")),
        *(f"VERDICT: pass\n{line}" for line in ("Final score: 0.2", "SCORE (0-1): 0.2", "My verdict is fail.")),
        *(f"VERDICT: pass{rest}" for rest in (", but only if x", " cannot be given", ": false", " -> FAILED")),
        *(f"VERDICT: pass{rest}" for rest in (", SCORE: 0.2", "\rSCORE: 0.2", " (conditional)", ", pending tests")),
        *(f"VERDICT: pass\nSCORE: {score}" for score in ("1e-3", "1 of 10", "1 (out of 10)", "**1**/10", "<0.5")),
        *(f"VERDICT: pass\nEVIDENCE: so-so{end}SCORE: 0.2" for end in ("\r", "\u2028", "\x0c", "\x85")),
        "VERDICT: pass\nEVIDENCE: none\rVERDICT: fail",
        "> it says\rVERDICT: pass",
        "VERDICT: pass\n\x1b[1mVERDICT: fail\x1b[0m",
        "VERDICT: pass\n\n## Final verdict\n\n**Fail**",
        "VERDICT: pass\nSCORE: " + "9" * 400 + "/" + "9" * 400,
        "It says:\n\n    VERDICT: pass\n\nOdd.",
        "It says:\n- ```\n  VERDICT: pass\n  ```\nOdd.",
        "It says:\n```\n    ```\nVERDICT: pass\n```",
        "<think>\nVERDICT: pass\n</think>\nIt is broken.",
        "VERDICT: pass\n```\nVERDICT: fail - no tests\n```",
    ],
    ids=lambda reply: ascii(reply[:50]),
)
def test_a_pass_that_is_quoted_hedged_or_taken_back_is_none(reply):
    assert parse_verdict(reply).status != "pass"


@pytest.mark.parametrize(
    "reply",
    [
        *(f"VERDICT: pass{rest}" for rest in (".", " - no issues found", " with small gaps", " (0 failed)", " \u2705")),
        *(f"VERDICT: pass\nSCORE: {score}" for score in ("1.", "0.9 (good)", "8 of 10", ".95", "0.8999999999999999")),
        "The last verdict: fail. Its cause is gone.\nFinal score: 1200 is shown.\nVERDICT: pass",
        "1. Ran:\n   ```\n   score: 0\n   ```\n2. Result:\n    - Verdict: pass",
        "<think>\nVERDICT: pass\n</think>\nVERDICT: pass",
        "- `score` is 0 at first.\n- score is 0 for a draw.\n    score = 0\nVERDICT: pass",
        "```\nverdict = fail\nverdict: 'fail',\n```\nVERDICT: pass",
        "Final verdict: pass\nVERDICT: pass, score: 0.9",
    ],
    ids=ascii,
)
def test_an_ordinary_pass_is_one(reply):
    assert parse_verdict(reply).status == "pass"


@pytest.mark.parametrize("start", ["", "VERDICT", "VERDICT: ", "VERDICT: pass", "VERDICT: pass\nSCORE: ", "```"])
def test_a_long_run_of_one_thing_is_read_in_linear_time(start):
    began = time.process_time()
    for filler in ("/", " ", "*", "1", "`", "-", " score:", "\n</think>"):
        assert parse_verdict(f"VERDICT: fail\n{start}{filler * 30_000}x").status != "pass"
    assert time.process_time() - began < 2


def test_a_threshold_makes_the_score_compulsory():
    replies = ("VERDICT: pass", "VERDICT: pass\nSCORE: 0.5", "VERDICT: pass\nSCORE: nan")
    assert [parse_verdict(reply, 0.5).status for reply in replies] == ["error", "pass", "error"]


def test_gaps_that_say_none_are_dropped():
    assert parse_verdict("VERDICT: pass\nGAPS: None found; nonempty lists untested").gaps == (
        "nonempty lists untested",
    )


LINES = st.sampled_from(["VERDICT: pass", "SCORE: 1", "```", "````", "~~~", "``` x", "> ", "", "\r", "text"])


@given(st.lists(LINES | st.text(max_size=20), max_size=12).map("\n".join))
def test_fenced_text_never_passes_and_a_fail_is_never_outweighed(text):
    assert parse_verdict(fence("work", text)).status != "pass"
    assert parse_verdict(f"VERDICT: fail\n{text}").status != "pass"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ('No.\n```json\n{"outcome": "blocked",\n "path": "a/{b}", "reason": "r"}\n```\n', Blocked("a/{b}", "r")),
        ('{"question": "Which?", "outcome": "question"}', Question("Which?")),
        ('{"outcome": "blocked", "path": "a"} was not needed after all.', None),
        ('{"outcome": "done"}', None),
        ('{"outcome": "question", "question": 3}', None),
        ('"outcome"' + "{" * 100_000 + "}", None),
    ],
    ids=range(6),
)
def test_outcomes(reply, outcome):
    assert parse_outcome(reply) == outcome


def test_talk_of_a_score_before_the_score_line_does_not_count():
    assert parse_verdict("1. Score: 0 is shown at the start\nVERDICT: pass\nSCORE: 0.9").status == "pass"
    assert parse_verdict("VERDICT: pass\nSCORE: 0.9\nFinal score: 0.2").status == "fail"


def test_a_code_block_that_never_closes_may_hide_a_low_score():
    assert parse_verdict("VERDICT: pass\n```\ncode\n    ```\nSCORE: 0.2").status == "error"
