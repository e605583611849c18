"""The model calls of one attempt at a round, which are counted even when the rest of it is refused."""

from collections.abc import Iterable

from msgspec.structs import replace

from nightrail.core import events as ev


class Calls(dict[int, ev.CallUsage]):
    """Each call made under a lease, with all that it is known to have used."""

    def __init__(self, lease: str, events: Iterable[ev.AnyEvent] = ()) -> None:
        self._lease, self._is_ours = lease, False
        for event in events:
            self.apply(event)

    def apply(self, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.RunStarted | ev.RunResumed):
            self._is_ours = event.assignment.lease == self._lease
        elif isinstance(event, ev.CallUsage) and self._is_ours:
            self[event.call] = event
        elif isinstance(event, ev.CallFailed | ev.NodeEnded) and event.call and event.call in self:
            self[event.call] = replace(self[event.call], usage=event.usage)
