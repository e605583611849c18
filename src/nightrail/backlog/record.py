"""A night's journal. Each round has its own; this one holds their course, their spend, their checks and alerts."""

import itertools
from collections.abc import Callable, Iterable

from msgspec import structs

from nightrail.backlog.keeper import Conclusion
from nightrail.core import events as ev
from nightrail.engine.context import Recorder


class NightRecord(Recorder):
    _numbers = itertools.count(1)  # of calls, which each round counts from 1

    def end_round(self, number: int, conclusion: Conclusion) -> None:
        started = self.state.open_rounds[number]
        for event in conclusion.events:
            self.emit(event)
        self.emit(
            ev.RoundEnded(
                **structs.asdict(started),
                began=started.ts,
                outcome=conclusion.outcome,
                reason=conclusion.reason.partition("\n")[0],
                commit=conclusion.commit,
                abort_code=conclusion.ended.abort_code if conclusion.ended else None,
                kept=conclusion.kept,
            )
        )

    def mirror_for(
        self, item: str, *, spend: bool = True, running: Iterable[ev.CallUsage] = ()
    ) -> Callable[[ev.AnyEvent], None]:
        """A listener for one round's events. What its `running` calls have used so far was an earlier night's."""
        calls: dict[int, ev.CallUsage] = {}
        earlier = {each.call: each for each in running}

        def count(event: ev.CallUsage) -> None:
            number = calls[event.call].call if event.call in calls else next(self._numbers)
            usage = event.usage.beyond(earlier[event.call].usage) if event.call in earlier else event.usage
            calls[event.call] = structs.replace(event, call=number, node=f"{item}/{event.node}", usage=usage)
            self.emit(calls[event.call])

        def mirror(event: ev.AnyEvent) -> None:
            if isinstance(event, ev.GateResult | ev.Alert):
                self.emit(structs.replace(event, item=item))
            elif isinstance(event, ev.CallUsage) and spend:
                count(event)
            elif isinstance(event, ev.CallFailed | ev.NodeEnded) and event.call in earlier:
                count(structs.replace(earlier[event.call], usage=event.usage))
            elif isinstance(event, ev.CallFailed | ev.NodeEnded) and event.call in calls:
                known = calls.pop(event.call)
                if isinstance(event, ev.CallFailed):
                    self.emit(structs.replace(event, call=known.call, node=known.node))
                elif event.usage != known.usage:
                    self.emit(structs.replace(known, usage=event.usage))
            elif isinstance(event, ev.NodeStarted) and self.hooks.on_output:
                self.hooks.on_output(item, f"pass {event.iteration}: {event.node}")

        return mirror
