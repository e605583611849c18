"""The pushes that wait, and the start of the processes that send them.

A row that has no `due` was given up, and stays only for its error.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from nightrail.backlog.database import Connection
from nightrail.journal.home import make_private, state_home
from nightrail.journal.lock import is_held
from nightrail.push.devices import Device, Devices, Notify
from nightrail.push.message import Push, push_folder

PATIENCE_SECONDS = 12 * 3600  # a night without a network
LONGEST_PAUSE_SECONDS = 300


class Waiting(NamedTuple):
    id: int
    push: Push
    tries: int


class Outbox:
    """One device's."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name

    def device(self) -> Device | None:
        return next((each for each in Devices(self.connection).listed() if each.device_id == self.name), None)

    def add(self, push: Push) -> None:
        with self.connection.transaction():
            self._query("DELETE FROM outbox WHERE device = ? AND series = ? AND due IS NOT NULL", push.series)
            self._query(
                "INSERT INTO outbox (device, message, urgent, series, due, expires) VALUES (?, ?, ?, ?, 0, ?)",
                msgspec.json.encode(push),
                push.urgent,
                push.series,
                time.time() + PATIENCE_SECONDS,
            )
            self.wake()  # or it would overtake those that pause

    def wake(self) -> None:
        self._query("UPDATE outbox SET due = 0 WHERE device = ? AND due IS NOT NULL")

    def waits(self) -> bool:
        return bool(self._query("SELECT 1 FROM outbox WHERE device = ? AND due IS NOT NULL LIMIT 1"))

    def next_due(self) -> Waiting | None:
        for number, message, tries in self._query(
            "SELECT id, message, tries FROM outbox WHERE device = ? AND due <= ? ORDER BY urgent DESC, id LIMIT 1",
            time.time(),
        ):
            return Waiting(number, msgspec.json.decode(message, type=Push), tries)
        return None

    def hold(self, waiting: Waiting, until: float) -> None:
        self.connection.query(
            "UPDATE outbox SET due = ?, expires = ? WHERE id = ?", until, until + PATIENCE_SECONDS, waiting.id
        )

    def sent(self, waiting: Waiting) -> None:
        with self.connection.transaction():
            self.connection.query("DELETE FROM outbox WHERE id = ?", waiting.id)
            self.forget_trouble()

    def failed(self, waiting: Waiting, error: str, *, for_good: bool) -> None:
        """Unless the fault is this push's own, all pause: they keep their order, and the service is not flooded."""
        now = time.time()
        with self.connection.transaction():
            self.forget_trouble()
            self.connection.query(
                "UPDATE outbox SET tries = ?, error = ? WHERE id = ?", waiting.tries + 1, error, waiting.id
            )
            if for_good:
                self.connection.query("UPDATE outbox SET due = NULL WHERE id = ?", waiting.id)
                return
            self._query("UPDATE outbox SET due = NULL WHERE device = ? AND expires < ?", now)
            due = now + min(2**waiting.tries, LONGEST_PAUSE_SECONDS)
            self._query("UPDATE outbox SET due = ?2 WHERE device = ?1 AND due < ?2", due)

    def forget_trouble(self) -> None:
        self._query("DELETE FROM outbox WHERE device = ? AND due IS NULL")
        self._query("UPDATE outbox SET error = NULL WHERE device = ?")

    def empty(self) -> None:
        self._query("DELETE FROM outbox WHERE device = ?")

    def _query(self, sql: str, *values: object) -> list[tuple[int, bytes, int]]:
        return self.connection.query(sql, self.name, *values)


def post(connection: Connection, push: Push, devices: Iterable[Device]) -> None:
    """Queue a push for those of the devices that want it. Call this outside any transaction."""
    for device in devices:
        if device.push and _wants(device.notify, push):
            Outbox(connection, device.device_id).add(push)
    _start_senders(connection)


def trouble(connection: Connection) -> dict[str, str]:
    """For each device whose last push failed, why."""
    return dict(connection.query("SELECT device, error FROM outbox WHERE error IS NOT NULL ORDER BY id"))


def kick() -> None:
    """Send whatever is left, as after a reboot. Does not wait for that."""
    if push_folder().exists():
        with Connection() as connection:
            _start_senders(connection)


def sender_lock(name: str) -> Path:
    return push_folder() / f"{name.encode().hex()}.lock"  # some file systems take "Phone" for "phone"


def _wants(notify: Notify, push: Push) -> bool:
    return {
        "abort": notify.on_alert,
        "alert": notify.on_alert,
        "discarded": notify.on_round_discarded,
        "abort_discarded": notify.on_round_discarded and not notify.on_alert,  # the alert has told of it
        "report": notify.on_report,
    }.get(push.kind, True)


def _start_senders(connection: Connection) -> None:
    """A process for each device, so that a dead service holds up no other."""
    for (name,) in connection.query("SELECT DISTINCT device FROM outbox WHERE due IS NOT NULL"):
        if not is_held(sender_lock(name)):
            make_private(push_folder())
            # The shell leaves it an orphan, which nobody here need reap. -P keeps the current folder off its path.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", "nightrail.push.sender", name],
                cwd="/",
                env={**os.environ, "NIGHTRAIL_HOME": str(state_home())},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
