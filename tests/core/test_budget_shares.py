from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.core.budget import USEFUL_SHARE_USD, Budget
from nightrail.core.loop import Rails
from nightrail.core.usage import NO_USAGE, Usage


@settings(max_examples=300)
@given(
    st.floats(0.05, 8),
    st.integers(1, 8),
    st.lists(st.integers(1, 15), min_size=1, max_size=12),
    st.booleans(),
    st.data(),
)
def test_spend_passes_the_cap_by_one_model_call_an_agent_at_most(cap, slots, needs, metered, data):
    """Metered agents are stopped by the runner; the others show nothing, and stop themselves at their share."""
    step, budget, running, calls, total = 0.1, Budget(Rails(max_cost_usd=cap), NO_USAGE), {}, 0, 0.0
    while running or (needs and not budget.exhausted()):
        calls += 1
        if needs and len(running) < slots and (share := budget.offer(slots, USEFUL_SHARE_USD)):
            budget.reserve(calls, share)
            assert share >= USEFUL_SHARE_USD - 1e-6 or not running
            running[calls] = [needs.pop(), 0.0, share]
            continue
        assert running, "no agent runs, and none may start, though money is left"
        call = data.draw(st.sampled_from(sorted(running)))
        left, used, share = running[call]
        running[call][:2] = left, used = left - 1, used + step
        total += step
        if metered:
            budget.record(call, Usage(cost_usd=used))
        if not left or (budget.exhausted() if metered else used >= share):
            budget.settle(call, Usage(cost_usd=used))
            del running[call]
            needs += [left] if left else []
    assert total <= cap + slots * step + 1e-6
    assert abs(budget.spent.dollars - total) < 1e-6
    assert not needs or total >= cap - 1e-6


def test_the_default_token_cap_counts_only_tokens_with_no_price():
    assert Budget(Rails(), Usage(input_tokens=10**9, estimated_cost_usd=1)).exhausted() is None
    assert Budget(Rails(), Usage(input_tokens=10**9, unpriced_tokens=10**9)).exhausted() == "tokens"
    assert Budget(Rails(max_tokens=10), Usage(input_tokens=10, cost_usd=1)).exhausted() == "tokens"
