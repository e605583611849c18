"""A worker's view of the night's budget, which only the coordinator holds."""

import time

from msgspec.structs import replace

from nightrail.cluster.messages import Receipt
from nightrail.core.loop import Rails
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE
from nightrail.engine.wallet import NO_TOKEN_CAP, Wallet

FRESH_SECONDS = 2
OVERDRAFT_SECONDS = 5  # for which a running call may pass the allowance with no word from the coordinator
STARVED_SECONDS = 5  # for which a round waits for money in a seat, which the round that holds the money may need
NOTHING = 1e-12  # a cap of 0 would mean the default


class Allowance(Wallet):
    """No call begins without a recent word from the coordinator, which may have given the round to another worker."""

    def __init__(self, dollars: float) -> None:
        super().__init__(Rails(max_cost_usd=max(dollars, NOTHING), max_tokens=NO_TOKEN_CAP), NO_USAGE)
        self.heard = time.monotonic()
        self.unreported = 0  # finished calls that the coordinator is not known to have
        self._wanting_since: float | None = None
        self._starved_since: float | None = None
        self._withdrawn = False

    @property
    def wants_word(self) -> bool:
        return self._wanting_since is not None

    @property
    def waited(self) -> float:
        return time.monotonic() - (self._wanting_since or time.monotonic())

    def _want_word(self) -> None:
        self._wanting_since = self._wanting_since or time.monotonic()

    def is_open(self) -> bool:
        if self._starved_since and not self._budget.holders:
            self._withdrawn |= self.heard - self._starved_since > STARVED_SECONDS
        if self.unreported or time.monotonic() - self.heard > FRESH_SECONDS:
            self._want_word()
            return False
        return True

    def exhausted_for_all(self) -> Ending | None:
        if super().exhausted_for_all():
            self._want_word()
            self._withdrawn |= self.waited > OVERDRAFT_SECONDS
        return Ending("night_budget", "its share of the night's budget is spent") if self._withdrawn else None

    def renew(self, receipt: Receipt, reported: float) -> None:
        """`reported` is the dollars that the receipt answers for."""
        with self._changed:
            self._budget.rails = replace(self._budget.rails, max_cost_usd=max(reported + receipt.left, NOTHING))
            self._withdrawn |= receipt.spent
            self.heard, self._wanting_since = time.monotonic(), None
            self._starved_since = None if receipt.left else self._starved_since or self.heard
            self._changed.notify_all()
