"""Turning a tool's figures into a `Usage`."""

from nightrail.core.usage import Usage

CHARS_PER_TOKEN = 4  # for a tool that has given no count
_IMPLAUSIBLE = 1e15


def amount(value: object) -> float:
    """A figure from a tool's output. Text, negatives, NaN and infinity all count as nothing."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < _IMPLAUSIBLE:
        return float(value)
    return 0.0


def metered(
    model: str | None,
    *,
    input: object,
    output: object,
    cached: object = 0,
    cache_written: object = 0,
    cost: object = 0,
) -> Usage:
    """Usage at the reported cost, or else at the model's list price. `input` includes both cache counts."""
    sent, received = int(amount(input)), int(amount(output))
    read = min(int(amount(cached)), sent)
    if amount(cost) or not sent + received:
        return Usage(sent, read, received, cost_usd=amount(cost))
    written = min(int(amount(cache_written)), sent - read)
    estimate = _list_price(model, sent, read, written, received) if model else 0.0
    return Usage(sent, read, received, estimated_cost_usd=estimate, unpriced_tokens=0 if estimate else sent + received)


def _list_price(model: str, sent: int, read: int, written: int, received: int) -> float:
    import genai_prices  # a fifth of a second

    tokens = genai_prices.Usage(
        input_tokens=sent, cache_read_tokens=read, cache_write_tokens=written, output_tokens=received
    )
    try:
        # aider's names begin with a route, as in openai/gpt-4o.
        return float(genai_prices.calc_price(tokens, model.rpartition("/")[2]).total_price)
    except LookupError:
        return 0.0
