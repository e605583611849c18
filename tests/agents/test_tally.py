from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.agents.tally import Counts, Tally


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 10_000), min_size=1, max_size=8), st.lists(st.integers(0, 7)), st.integers(0, 20))
def test_each_token_counts_once_through_repeats_gaps_names_and_a_resume(sizes, reported, stop):
    requests = [(str(index), None, Counts(sizes[index])) for index in reported if index < len(sizes)]
    first = Tally()
    for request in requests[:stop]:
        first.add(*request)
    second = first.resumed()
    for request in requests:
        second.add(*request)
    second.reach({"another-name": Counts(sum(sizes[1:])), None: Counts(sizes[0])})
    assert (first.usage + second.usage).tokens == sum(sizes)
