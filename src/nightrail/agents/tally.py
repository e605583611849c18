"""A call's tokens, for a CLI that reports them request by request and again as totals at its end."""

from typing import NamedTuple

from nightrail.agents.pricing import metered
from nightrail.core.usage import NO_USAGE


class Counts(NamedTuple):
    sent: float = 0.0  # cached tokens included
    cached: float = 0.0
    received: float = 0.0


class Tally:
    def __init__(self) -> None:
        self.usage = NO_USAGE
        self._requests: set[str] = set()
        self._by_model: dict[str | None, Counts] = {}

    def add(self, request: str, model: str | None, counts: Counts) -> None:
        """Count one request, however often it is reported."""
        if any(counts) and request not in self._requests:
            self._requests.add(request)
            self._add(model, counts)

    def reach(self, model: str | None, total: Counts) -> None:
        """Count what a model's total has beyond the requests that were seen."""
        seen = self._by_model.get(model, Counts())
        self._add(model, Counts(*(max(whole - part, 0) for whole, part in zip(total, seen, strict=True))))

    def resumed(self) -> "Tally":
        """For the next call of the same session, which reports this one's tokens again."""
        tally = Tally()
        tally._requests, tally._by_model = set(self._requests), dict(self._by_model)
        return tally

    def _add(self, model: str | None, counts: Counts) -> None:
        seen = self._by_model.get(model, Counts())
        self._by_model[model] = Counts(*(old + new for old, new in zip(seen, counts, strict=True)))
        self.usage += metered(model, input=counts.sent, cached=counts.cached, output=counts.received)
