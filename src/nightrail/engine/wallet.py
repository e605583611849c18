"""A budget, shared between the threads that make calls. A round's wallet also draws on the night's."""

import threading
from collections.abc import Callable, Hashable

from nightrail.core.budget import USEFUL_SHARE_USD, Budget
from nightrail.core.loop import DEFAULT_MAX_UNPRICED_TOKENS, Rails
from nightrail.core.router import Ending
from nightrail.core.usage import NO_USAGE, Usage

FREE_AGENT_SHARE_USD = 0.01
NO_TOKEN_CAP = 1 << 62


class Wallet:
    def __init__(self, rails: Rails, spent: Usage, purse: "Wallet | None" = None) -> None:
        self._budget, self._purse = Budget(rails, spent), purse
        self._changed: threading.Condition = purse._changed if purse else threading.Condition()
        self._dearest: dict[str, float] = purse._dearest if purse else {}  # each agent's costliest finished call
        self._budgets: list[Budget] = [self._budget, *(purse._budgets if purse else ())]
        self.sharers = 1  # of a purse: how many rounds may draw on it at once

    def take(self, call: int, agent: str, contenders: Callable[[], int], stopped: Callable[[], bool]) -> float | None:
        """Wait for a share worth having. None if a budget runs out or the node is stopped first."""
        with self._changed:
            while not stopped() and not self.exhausted():
                if (not self._purse or self._purse.is_open()) and (share := self.offer(agent, contenders())):
                    self.hold(call, share)
                    return share
                self._changed.wait(0.1)
        return None

    def is_open(self) -> bool:
        """Of a purse: whether a call may begin now."""
        return True

    def offer(self, agent: str, contenders: int) -> float:
        dearest = self._dearest.get(agent)
        useful = FREE_AGENT_SHARE_USD if dearest == 0 else max(USEFUL_SHARE_USD, dearest or 0)
        own = self._budget.offer(contenders, useful)
        return min(own, self._purse._budget.offer(contenders * self._purse.sharers, useful)) if self._purse else own

    def hold(self, call: int, share: float) -> None:
        with self._changed:
            for budget in self._budgets:
                budget.reserve(self._key(call), share)

    def take_anew(self, call: int, agent: str, usage: Usage) -> float:
        """Settle a share, and hold what is to be had at once, which may be nothing."""
        with self._changed:
            self.settle(call, agent, usage, finished=False)
            self.hold(call, share := self.offer(agent, 1))
            return share

    def record(self, call: int, usage: Usage) -> None:
        with self._changed:
            for budget in self._budgets:
                budget.record(self._key(call), usage)

    def settle(self, call: int, agent: str, usage: Usage, *, finished: bool) -> None:
        with self._changed:
            for budget in self._budgets:
                budget.settle(self._key(call), usage)
            if finished:
                self._dearest[agent] = max(usage.dollars, self._dearest.get(agent, 0))
            self._changed.notify_all()

    def charge(self, usage: Usage) -> None:
        """Count what was spent with no share."""
        with self._changed:
            for budget in self._budgets:
                budget.charge(usage)

    def _key(self, call: int) -> Hashable:
        return id(self), call

    def exhausted(self) -> Ending | None:
        with self._changed:
            cause, spent, rails = self._budget.exhausted(), self._budget.spent, self._budget.rails
            shared = self._purse.exhausted_for_all() if self._purse else None
        if cause == "cost":
            return Ending(cause, f"the budget is spent: ${spent.dollars:.2f} of max_cost_usd ${rails.cost_cap:g}")
        if cause == "tokens":
            cap = rails.max_tokens or DEFAULT_MAX_UNPRICED_TOKENS
            return Ending(cause, f"the budget is spent: {spent.tokens:,} tokens of max_tokens {cap:,}")
        return shared

    def exhausted_for_all(self) -> Ending | None:
        """Of a purse."""
        with self._changed:
            spent, cap, empty = self._budget.spent.dollars, self._budget.rails.cost_cap, self._budget.exhausted()
        reason = f"the night's budget is spent: ${spent:.2f} of backlog.max_cost_usd ${cap:g}"
        return Ending("night_budget", reason) if empty else None


def purse_of(dollars: float) -> Wallet:
    """A budget for several rounds. Tokens are capped for each round."""
    return Wallet(Rails(max_cost_usd=dollars, max_tokens=NO_TOKEN_CAP), NO_USAGE)
