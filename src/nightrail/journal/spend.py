"""What each agent has spent, folded from the events of its calls."""

from msgspec import Struct

from nightrail.core.events import CallUsage
from nightrail.core.usage import NO_USAGE, Usage


class AgentSpend(Struct, rename="camel"):
    adapter: str
    model: str | None
    calls: int = 0
    usage: Usage = NO_USAGE


class Spend(Struct):
    settled: dict[str, AgentSpend] = {}
    open: dict[int, CallUsage] = {}  # calls that are running, or that a crash cut off
    last_call: int = 0

    def note(self, event: CallUsage) -> None:
        self.open[event.call] = event
        self.last_call = max(self.last_call, event.call)

    def settle(self, call: int, usage: Usage | None = None) -> None:
        if event := self.open.pop(call, None):
            _add(self.settled, event, event.usage if usage is None else usage)

    @property
    def by_agent(self) -> dict[str, AgentSpend]:
        agents = {
            name: AgentSpend(each.adapter, each.model, each.calls, each.usage)
            for name, each in list(self.settled.items())
        }
        for event in list(self.open.values()):  # a view may read this while calls come and go
            _add(agents, event, event.usage)
        return agents

    @property
    def total(self) -> Usage:
        return sum((each.usage for each in self.by_agent.values()), NO_USAGE)


def _add(agents: dict[str, AgentSpend], event: CallUsage, usage: Usage) -> None:
    spend = agents.setdefault(event.agent, AgentSpend(event.adapter, event.model))
    spend.calls += 1
    spend.usage += usage
