"""However reports are repeated, cut off or reordered, each dollar is counted once."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from nightrail.cluster.calls import Calls
from nightrail.cluster.messages import Report
from nightrail.cluster.replica import Replica, Ticket
from nightrail.core import events as ev
from nightrail.core.loop import Loop
from nightrail.core.usage import Usage

STARTED = ev.RunStarted(
    seq=1, format=1, run_id="r", root="/", loop=Loop(), tree="t", assignment=ev.Assignment(item="a", lease="r-1")
)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 5)), max_size=8), st.data())
def test_each_dollar_is_counted_once(steps, data):
    events, totals = [STARTED], {}
    for call, more in steps:
        totals[call] = totals.get(call, 0) + more
        usage = Usage(cost_usd=totals[call])
        events.append(ev.CallUsage(seq=len(events) + 1, call=call, node="n", agent="a", adapter="shell", usage=usage))
    cuts = st.lists(st.integers(1, len(events)), max_size=4)
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "r")).mkdir()
        Replica(folder).issue(Ticket("r", STARTED))
        for cut in data.draw(cuts):
            Replica(folder).extend(events[:cut])
        charged = Replica(folder).spent.dollars
        for cut in data.draw(st.permutations([*data.draw(cuts), len(events)])):
            report = Report("r", "r-1", "w", list(Calls("r-1", events[:cut]).values()))
            charged += sum(call.usage.dollars for call in Replica(folder).count_late(report))
        assert charged == Replica(folder).spent.dollars == sum(totals.values())
