"""What each agent has spent, folded from the events of its calls."""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct

from nightrail.core.events import AnyEvent, CallFailed, CallUsage, NodeEnded
from nightrail.core.usage import NO_USAGE, AgentSpend, Usage

Key = TypeVar("Key")


class Spend(Struct):
    settled: dict[str, AgentSpend] = {}
    open: dict[int, CallUsage] = {}  # calls that are running, or that a crash cut off
    last_call: int = 0

    def apply(self, event: AnyEvent) -> None:
        if isinstance(event, CallUsage):
            self.open[event.call] = event
            self.last_call = max(self.last_call, event.call)
        elif isinstance(event, CallFailed | NodeEnded) and event.call:
            self.settle(event.call, event.usage)

    def settle(self, call: int, usage: Usage | None = None) -> None:
        if event := self.open.pop(call, None):
            add_up(self.settled, _as_spend(event, event.usage if usage is None else usage))

    @property
    def by_agent(self) -> dict[str, AgentSpend]:
        agents = dict(self.settled)
        for event in list(self.open.values()):  # a view may read this while calls come and go
            add_up(agents, _as_spend(event, event.usage))
        return agents

    @property
    def total(self) -> Usage:
        return sum((each.usage for each in self.by_agent.values()), NO_USAGE)


def _as_spend(event: CallUsage, usage: Usage) -> dict[str, AgentSpend]:
    return {event.agent: AgentSpend(event.adapter, event.model, 1, usage)}


def add_up(totals: dict[Key, AgentSpend], more: Mapping[Key, AgentSpend]) -> None:
    for key, spend in more.items():
        totals[key] = totals[key] + spend if key in totals else spend
