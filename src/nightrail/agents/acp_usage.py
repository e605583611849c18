"""What an ACP agent has used. The protocol leaves every figure optional."""

from nightrail.agents.cli import mapping
from nightrail.agents.lines import Event
from nightrail.agents.pricing import CHARS_PER_TOKEN, amount, metered
from nightrail.core.usage import Usage


class AcpUsage:
    def __init__(self, model: str | None) -> None:
        self.model = model
        self._dollars = 0.0
        self._totals: Event = {}
        self._context = self._contexts = 0.0
        self._chars_sent = self._chars_received = 0

    def take_update(self, update: Event) -> None:
        cost = mapping(update.get("cost"))
        if cost.get("currency") == "USD":
            self._dollars = max(self._dollars, amount(cost.get("amount")))
        self.take_totals(update.get("cumulativeUsage"))
        if (context := amount(update.get("used"))) != self._context:  # each request sends the whole context
            self._context, self._contexts = context, self._contexts + context

    def take_totals(self, totals: object) -> None:
        if amount(mapping(totals).get("totalTokens")) > amount(self._totals.get("totalTokens")):
            self._totals = mapping(totals)

    def take_exchange(self, prompt: str, answer: str) -> None:
        self._chars_sent = len(prompt)
        self._chars_received += len(answer)

    def total(self) -> Usage:
        received = amount(self._totals.get("outputTokens"))
        if self._totals:
            sent = amount(self._totals.get("totalTokens")) - received  # some leave the cache out of `inputTokens`
            cached, written = (self._totals.get(f"cached{way}Tokens") for way in ("Read", "Write"))
            return metered(
                self.model, input=sent, output=received, cached=cached, cache_written=written, cost=self._dollars
            )
        if self._contexts:
            return metered(self.model, input=self._contexts, output=0, cost=self._dollars)
        # Far fewer than it used, so a price for them would pass for the call's.
        sent, received = self._chars_sent / CHARS_PER_TOKEN, self._chars_received / CHARS_PER_TOKEN
        return metered(None, input=sent and sent + 1, output=received, cost=self._dollars)
