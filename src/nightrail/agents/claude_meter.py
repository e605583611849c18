"""What one claude process has spent: estimated call by call, then as its result states it."""

from msgspec import structs

from nightrail.agents.cli import mapping
from nightrail.agents.lines import Event
from nightrail.agents.pricing import amount, metered
from nightrail.core.usage import NO_USAGE, Usage

_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_TOTALS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")


class ClaudeMeter:
    def __init__(self, earlier: Usage) -> None:
        self.session_total = earlier  # as claude last stated it
        self._calls: dict[str, tuple[str, list[float], Usage]] = {}  # by message id
        self._stated = NO_USAGE
        self._since = NO_USAGE  # the calls since the last result

    @property
    def total(self) -> Usage:
        return self._stated + self._since

    def call(self, message: str, model: str | None, usage: object) -> None:
        """Each event of a call repeats its counts, and only the last has the true output."""
        model, old, before = self._calls.get(message, (model or "", [0.0] * len(_COUNTS), NO_USAGE))
        counts = [max(count, amount(mapping(usage).get(key))) for count, key in zip(old, _COUNTS, strict=True)]
        if counts != old:
            now = _usage(model, counts)
            self._calls[message] = model, counts, now
            self._since = _less(self._since + now, before)

    def result(self, event: Event) -> None:
        own = [amount(mapping(event.get("usage")).get(key)) for key in _COUNTS]
        cost = amount(event.get("total_cost_usd"))
        whole = _by_model(event.get("modelUsage"))
        if not whole.dollars and (cost or not whole.tokens):
            whole = _usage(None, own, cost)
        if isinstance(news := event.get("model_usage_since_last_result"), dict):
            new = _by_model(news)
        elif whole.tokens - self.session_total.tokens >= max(sum(own), self._since.tokens):
            new = _less(whole, self.session_total)  # it has room for both, so it is a total for the session
        else:
            new = whole
        self.session_total = whole
        # A call that was interrupted is billed, though claude may leave it out.
        self._stated += new + (_less(self._since, _as_estimate(new)) if self._since.tokens > new.tokens else NO_USAGE)
        self._since = NO_USAGE


def _by_model(models: object) -> Usage:
    total = NO_USAGE
    for model, figures in mapping(models).items():
        given = mapping(figures)
        usage = _usage(model, [amount(given.get(key)) for key in _TOTALS], amount(given.get("costUSD")))
        # For a model that it does not know, claude guesses.
        total += _as_estimate(usage) if given.get("costBasis") == "unknown" else usage
    return total


def _usage(model: str | None, counts: list[float], cost: float = 0) -> Usage:
    fresh, read, written, output = counts
    return metered(model, input=fresh + read + written, cached=read, cache_written=written, output=output, cost=cost)


def _as_estimate(usage: Usage) -> Usage:
    return structs.replace(usage, cost_usd=0.0, estimated_cost_usd=usage.dollars)


def _less(usage: Usage, other: Usage) -> Usage:
    return Usage(*(max(a - b, 0) for a, b in zip(structs.astuple(usage), structs.astuple(other), strict=True)))
