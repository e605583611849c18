"""The live view of a run, for a terminal: what is at work now, and time and spend against the budget."""

import os
import termios
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nightrail.cli.fitting import fitted
from nightrail.cli.lines import line_for
from nightrail.cli.text import dollars, duration, money, on, one_line
from nightrail.core.events import AnyEvent, NodeStarted, RoundStarted
from nightrail.journal.result import Cost, cost_fields
from nightrail.journal.state import RunState


@contextmanager
def _no_echo_of_control_keys(console: Console) -> Iterator[None]:
    """An echoed ^C can wrap the last row, which the redraw then leaves behind."""
    terminal = console.file.fileno()
    with ExitStack() as stack:
        with suppress(OSError, termios.error):
            if os.tcgetpgrp(terminal) == os.getpgrp():  # a background job that sets the terminal is stopped
                before = termios.tcgetattr(terminal)
                termios.tcsetattr(terminal, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHOCTL, *before[4:]])
                stack.enter_context(suppress(termios.error))  # the terminal may have closed by then
                stack.callback(termios.tcsetattr, terminal, termios.TCSANOW, before)
        yield


class LiveView:
    """Finished nodes scroll by as lines. Below them, the running ones and the budget are redrawn in place."""

    def __init__(self, stream: TextIO) -> None:
        self.state: RunState | None = None
        self._latest: dict[str, str] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=Console(file=stream), get_renderable=self._draw, transient=True, refresh_per_second=8)

    def event(self, event: AnyEvent) -> None:
        if isinstance(event, NodeStarted | RoundStarted):
            self._latest[event.node if isinstance(event, NodeStarted) else event.item] = ""
        elif line := line_for(event):
            console = self._live.console
            console.print(Text.from_ansi(fitted(line, console.width)), soft_wrap=True)

    def output(self, node: str, text: str) -> None:
        self._latest[node] = text[-400:].rstrip().rpartition("\n")[2] or self._latest.get(node, "")

    @contextmanager
    def showing(self) -> Iterator[None]:
        with _no_echo_of_control_keys(self._live.console), self._live:
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._live.stop()
        try:
            yield
        finally:
            self._live.start()

    def _draw(self) -> Group:
        state, now = self.state, time.time()
        if state is None:
            return Group(Text("taking a snapshot of the project", style="dim"))
        nodes = Table.grid(padding=(0, 2), pad_edge=True, expand=True)
        for ratio in (None, None, None, None, 1):
            nodes.add_column(no_wrap=True, ratio=ratio)
        rows = [(name, each.agent or each.role, each.ts) for name, each in list(state.running.items())]
        rows += [
            (each.item, f"round {each.round}{on(each.worker)}", each.ts) for each in list(state.open_rounds.values())
        ]
        for name, who, began in rows:
            cells = (name, who, duration(max(0, now - began / 1000)))
            latest = Text(one_line(self._latest.get(name, "")), style="dim")
            nodes.add_row(self._spinner, *(Text(one_line(cell)) for cell in cells), latest)
        rails, spent, is_night = state.loop.rails, state.spend.total, state.started.kind == "night"
        cap = state.loop.backlog.max_cost_usd if is_night else rails.cost_cap
        wall = state.wall_seconds + max(0, now - state.ts / 1000)
        limit = f" of {duration(rails.max_wall_minutes * 60)}" if rails.max_wall_minutes and not is_night else ""
        landed = sum(bool(each.commit) for each in state.rounds)
        budget = Table.grid(padding=(0, 2), pad_edge=True)
        budget.add_row(
            f"{landed} landed" if is_night else f"pass {state.iteration} of {rails.iteration_cap}",
            duration(wall) + limit,
            ProgressBar(total=cap, completed=spent.dollars, width=16),
            f"{money(Cost(**cost_fields(spent)))}, budget {dollars(cap)}",
        )
        return Group(nodes, Text(), budget)
