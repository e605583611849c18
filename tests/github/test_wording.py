import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightrail.core.commit_message import closing_nothing
from nightrail.github.wording import END, START, description, renewed

texts = st.lists(st.sampled_from(["\n", "\r", "\u2028", " ", "```", "@all", "Closes #1", START, END])).map("".join)


@given(st.lists(texts), st.lists(texts))
def test_quoted_text_stays_in_its_code_block_and_is_replaced_whole(first, second):
    old, new = description("Lead", first), description("Lead", second)
    assert [line for line in old.splitlines() if line and not line.startswith("    ")] == [START, "Lead", END]
    assert renewed(f"Above\n{old}\nBelow", new) == f"Above\n{new}\nBelow"


def test_a_description_fits_github_and_one_that_people_rewrote_is_kept():
    assert len(description("Lead", ["a\n" * 100_000])) < 65_536
    assert renewed("All mine", description("Lead", [])) == "All mine"


@pytest.mark.parametrize("reference", ["#7", "acme/shop#7", "GH-7", "https://example.invalid/acme/shop/issues/7"])
def test_closing_keywords_are_defused(reference):
    assert closing_nothing(f"FIXED: {reference}, see {reference}") == f"FIXED: issue {reference}, see {reference}"
