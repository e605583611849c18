"""The budget, shared between the threads that make calls."""

import threading
from collections.abc import Callable

from nightrail.core.budget import USEFUL_SHARE_USD, Budget
from nightrail.core.loop import DEFAULT_MAX_UNPRICED_TOKENS, Rails
from nightrail.core.router import Ending
from nightrail.core.usage import Usage

FREE_AGENT_SHARE_USD = 0.01


class Wallet:
    def __init__(self, rails: Rails, spent: Usage) -> None:
        self._budget = Budget(rails, spent)
        self._changed = threading.Condition()
        self._dearest: dict[str, float] = {}  # each agent's costliest finished call

    def take(self, call: int, agent: str, contenders: Callable[[], int], stopped: Callable[[], bool]) -> float | None:
        """Wait for a share worth having. None if the budget runs out or the node is stopped first."""
        with self._changed:
            while not stopped() and not self._budget.exhausted():
                dearest = self._dearest.get(agent)
                useful = FREE_AGENT_SHARE_USD if dearest == 0 else max(USEFUL_SHARE_USD, dearest or 0)
                if (share := self._budget.grant(call, contenders(), useful)) is not None:
                    return share
                self._changed.wait(0.1)
        return None

    def record(self, call: int, usage: Usage) -> None:
        with self._changed:
            self._budget.record(call, usage)

    def overdrawn(self, call: int) -> bool:
        with self._changed:
            return self._budget.overdrawn(call)

    def settle(self, call: int, agent: str, usage: Usage, *, finished: bool) -> None:
        with self._changed:
            self._budget.settle(call, usage)
            if finished:
                self._dearest[agent] = max(usage.dollars, self._dearest.get(agent, 0))
            self._changed.notify_all()

    def exhausted(self) -> Ending | None:
        with self._changed:
            cause, spent, rails = self._budget.exhausted(), self._budget.spent, self._budget.rails
        if cause == "cost":
            return Ending(cause, f"the budget is spent: ${spent.dollars:.2f} of max_cost_usd ${rails.cost_cap:g}")
        if cause == "tokens":
            cap = rails.max_tokens or DEFAULT_MAX_UNPRICED_TOKENS
            return Ending(cause, f"the budget is spent: {spent.tokens:,} tokens of max_tokens {cap:,}")
        return None
