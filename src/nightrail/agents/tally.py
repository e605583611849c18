"""A call's tokens, for a CLI that reports them request by request and again as totals at its end."""

from collections.abc import Iterable, Mapping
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

    def reach(self, totals: Mapping[str | None, Counts]) -> None:
        """Count what the totals have beyond the requests that were seen, which may go by another name of the model."""
        beyond = {model: _less(total, self._by_model.get(model, Counts())) for model, total in totals.items()}
        for model in sorted(beyond, key=lambda model: sum(beyond[model])):  # side requests are the small ones
            unseen = _less(_sum(totals.values()), _sum(self._by_model.values()))
            self._add(model, Counts(*map(min, beyond[model], unseen)))

    def resumed(self) -> "Tally":
        """For the next call of the same session, which reports this one's tokens again."""
        tally = Tally()
        tally._requests, tally._by_model = set(self._requests), dict(self._by_model)
        return tally

    def _add(self, model: str | None, counts: Counts) -> None:
        self._by_model[model] = _sum([self._by_model.get(model, Counts()), counts])
        self.usage += metered(model, input=counts.sent, cached=counts.cached, output=counts.received)


def _sum(many: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*many, strict=True)))


def _less(whole: Counts, part: Counts) -> Counts:
    return Counts(*(max(a - b, 0) for a, b in zip(whole, part, strict=True)))
