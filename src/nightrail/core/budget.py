"""Dollars and tokens, shared among the calls that run together."""

from collections.abc import Hashable
from typing import Literal

from nightrail.core.loop import DEFAULT_MAX_UNPRICED_TOKENS, Rails
from nightrail.core.usage import NO_USAGE, Usage

USEFUL_SHARE_USD = 0.25  # a smaller share buys an agent little more than a look at the prompt
ROUNDING = 1e-9


class Budget:
    def __init__(self, rails: Rails, spent: Usage) -> None:
        self.rails = rails
        self._settled = spent
        self._shares: dict[Hashable, float] = {}
        self._used: dict[Hashable, Usage] = {}

    @property
    def spent(self) -> Usage:
        return sum(self._used.values(), self._settled)

    @property
    def holders(self) -> int:
        return sum(map(bool, self._shares.values()))

    def exhausted(self) -> Literal["cost", "tokens"] | None:
        spent = self.spent
        if spent.dollars >= self.rails.cost_cap - ROUNDING:
            return "cost"
        if self.rails.max_tokens is None:
            return "tokens" if spent.unpriced_tokens >= DEFAULT_MAX_UNPRICED_TOKENS else None
        return "tokens" if spent.tokens >= self.rails.max_tokens else None

    def _free(self) -> float:
        held = sum(max(share, self._used[call].dollars) for call, share in self._shares.items())
        return self.rails.cost_cap - self._settled.dollars - held

    def offer(self, contenders: int, useful: float) -> float:
        """The share that a new call may have, or 0 if it must wait for what the running ones leave.

        `contenders` is how many calls may run at once, the new one and the running ones included.
        """
        free = self._free()
        if self.exhausted() or (self.holders and free < useful - ROUNDING):
            return 0
        return min(free, max(useful, free / max(1, contenders - self.holders)))

    def reserve(self, call: Hashable, share: float) -> None:
        self._shares[call], self._used[call] = share, NO_USAGE

    def record(self, call: Hashable, usage: Usage) -> None:
        self._used[call] = usage

    def settle(self, call: Hashable, usage: Usage) -> None:
        del self._shares[call], self._used[call]
        self.charge(usage)

    def charge(self, usage: Usage) -> None:
        self._settled += usage
