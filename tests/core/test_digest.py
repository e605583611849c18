import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.core.digest import FEEDBACK_CHARS, excerpt, failed_tests, signature


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1 failed in 0.31s", "1 failed in 12.04s"),
        ("ok  pkg 0.002s\nFAIL a (3 ms)", "FAIL a (41 ms)\nok  pkg 1.5s"),
        ("<A object at 0x7f3a12bc>", "<A object at 0x7f99aa00>"),
        ("/tmp/pytest-of-me/pytest-3/x0/a.txt", "/tmp/pytest-of-me/pytest-41/x0/a.txt"),
        ("/tmp/tmpab12_x/f", "/tmp/tmpzz99yy/f"),
        ("2027-01-02T03:04:05.678Z boom", "2027-01-03T11:00:00.001Z boom"),
        ("# duration_ms 48.1\nlocalhost:40213", "# duration_ms 51.99\nlocalhost:39001"),
    ],
)
def test_failures_alike(one, other):
    assert signature(one.splitlines()) == signature(other.splitlines())


@pytest.mark.parametrize(
    ("one", "other"),
    [("FAILED test_1", "FAILED test_2"), ("3 failed", "2 failed"), ("a\nb", "a"), ("got 40", "got 41")],
)
def test_failures_that_differ(one, other):
    assert signature(one.splitlines()) != signature(other.splitlines())


@given(
    st.integers(0, 3000),
    st.sampled_from(["tests/test_errors.py::test_{} PASSED", "ERROR retrying {}", "compiling unit {}"]),
    st.sampled_from(["AssertionError: 41 != 42", "the answer was off by one", "x" * 5000 + " panic: boom"]),
)
def test_the_failure_is_kept_wherever_it_lies(position, noise, failure):
    lines = [noise.format(number) for number in range(3000)]
    lines.insert(position, failure)
    text, whole = excerpt(lambda: lines)
    assert failure[-11:] in text
    assert not whole and len(text) < FEEDBACK_CHARS * 1.2


def test_only_the_names_of_failing_tests_are_taken():
    output = """FAILED exam/test_a.py::test_sum[secret-42] - assert 41 == 42
E   assert 41 == 42
FAIL: test_b (exam.T.test_b)
    --- FAIL: TestC/secret (0.00s)
test parse::d ... FAILED
not ok 3 - adds e
  ✕ keeps f (3 ms)
FAILED (failures=1)"""
    assert failed_tests(output.splitlines()) == [
        "exam/test_a.py::test_sum",
        "test_b",
        "TestC",
        "parse::d",
        "adds e",
        "keeps f",
    ]
