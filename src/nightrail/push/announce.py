"""Which of a run's events become pushes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from nightrail.core import events as ev
from nightrail.core.errors import NightrailError
from nightrail.push.message import Push, push_folder

if TYPE_CHECKING:
    from nightrail.backlog.database import Connection
    from nightrail.engine.context import Hooks
    from nightrail.journal.state import RunState
    from nightrail.push.devices import Device
    from nightrail.push.wording import Wording


def announcing(root: Path, hooks: "Hooks") -> "Hooks":
    """The same hooks, which also queue the pushes of one run, resume, replay, scan or night."""
    announcer: Announcer | None = None

    def on_state(state: "RunState") -> None:
        nonlocal announcer
        announcer = announcer or Announcer(root, state)
        if hooks.on_state:
            hooks.on_state(state)

    def on_event(event: ev.AnyEvent) -> None:
        if announcer:
            with suppress(Exception):  # no push is worth a run, and the journal has the event
                announcer.hear(event)
        if hooks.on_event:
            hooks.on_event(event)

    return structs.replace(hooks, on_state=on_state, on_event=on_event)


def send_test(connection: "Connection", device: "Device") -> None:
    from nightrail.push import outbox

    if not device.push:
        raise NightrailError(f'"{device.device_id}" has no push URL. Set one first.')
    outbox.post(connection, Push("test", "nightrail: test", f"Pushes reach {device.device_id}.", ("inbox",)), [device])


class Announcer:
    def __init__(self, root: Path, state: "RunState") -> None:
        self.root, self.state = root, state
        # By item, because rounds run side by side. A resumed run may have recorded its abort and not yet its alert.
        self._gates: dict[str | None, ev.GateResult | None] = {None: state.abort}
        self._report: ev.Progress | None = None

    def hear(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.GateResult():
                self._gates[event.item] = event
            case ev.Alert() if event.severity != "info":
                self._post(lambda say: say.alert(event, self._gates.get(event.item)))
            case ev.QuestionAsked():
                self._post(lambda say: say.question(event))
            case ev.ExemptionRequested():
                self._post(lambda say: say.exemption(event))
            case ev.RoundEnded():
                gate = self._gates.pop(event.item, None)
                if event.outcome == "discarded" and not event.kept:
                    self._post(lambda say: say.discarded(event, gate))
            case ev.Progress():
                self._report = event
            case ev.RunEnded():
                self._post(lambda say: say.ended(event, self._report))
        # A report made with no round at work may be the night's last, which goes out as part of its end.
        if (report := self._report) and self.state.open_rounds:
            self._report = None
            self._post(lambda say: say.report(report))

    def _post(self, compose: Callable[["Wording"], Push]) -> None:
        if not push_folder().exists():  # asked each time, as a phone may be paired during the night
            return
        from nightrail.backlog.database import Connection
        from nightrail.push import outbox
        from nightrail.push.devices import Devices
        from nightrail.push.wording import Wording

        with Connection() as connection:
            outbox.post(connection, compose(Wording(self.root, self.state)), Devices(connection).listed())
