from hypothesis import given
from hypothesis import strategies as st

from nightrail.core.events import Failure
from nightrail.core.loop import Rails
from nightrail.core.router import Ending, route

FAILURE = st.builds(
    Failure,
    source=st.sampled_from("ab"),
    text=st.just(""),
    signature=st.sampled_from("xy"),
    concerns=st.sampled_from([("fix",), ("plan",)]),
    cannot_start=st.sampled_from([False] * 5 + [True]),
    rail=st.sampled_from([False] * 5 + [True]),
)
RAILS = st.builds(
    Rails, max_iterations=st.integers(1, 12), stall_after=st.integers(2, 4), replan_limit=st.integers(0, 2)
)


@given(RAILS, st.booleans(), st.data())
def test_a_failing_run_halts_within_its_limits(rails, planned, data):
    planners, history, replans = frozenset(["plan"] if planned else []), [], 0
    for iteration in range(1, rails.max_iterations + 1):
        history.append(data.draw(st.lists(FAILURE, min_size=1, max_size=2)))
        choice = route(rails, history, iteration=iteration, replans=replans, planners=planners)
        if isinstance(choice, Ending):
            break
        if choice == "replan":
            history, replans = [], replans + 1
        alike = {frozenset((each.source, each.signature) for each in one) for one in history[-rails.stall_after :]}
        assert len(history) < rails.stall_after or len(alike) > 1
    assert choice.status == "halted"
    assert replans <= (rails.replan_limit if planned else 0)


@given(RAILS)
def test_changing_failures_are_never_a_stall(rails):
    history = [[Failure("test", "", str(number), ("fix",))] for number in range(rails.max_iterations)]
    choices = [
        route(rails, history[:n], iteration=n, replans=0, planners=frozenset()) for n in range(1, len(history) + 1)
    ]
    assert choices[:-1] == ["pass"] * (len(history) - 1)
    assert choices[-1].cause == "iterations"
