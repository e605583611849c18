"""Paired devices: their tokens, and what each wants to hear of."""

import hashlib
import re
import secrets
import time
from typing import NamedTuple

import msgspec
from msgspec import Struct

from nightrail.backlog.database import Connection
from nightrail.core.errors import NightrailError, NotFound

DESK = "desk"
CODE_SECONDS = 600
CODE_LETTERS, CODE_LENGTH = "ABCDEFGHJKMNPQRSTVWXYZ23456789", 12  # none that can be misread
VALID_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}"


class Notify(Struct, frozen=True, rename="camel"):
    on_alert: bool = True
    on_round_discarded: bool = False
    on_report: bool = True  # the periodic one
    quiet_hours: str | None = None  # "22:00-07:00"
    timezone: str | None = None  # of the quiet hours; the machine's if there is none


class Device(Struct, frozen=True, rename="camel"):
    device_id: str
    paired_at: int  # epoch milliseconds
    push: str | None = None  # an ntfy topic's URL, or one of apprise's
    notify: Notify = Notify()


class PairingCode(NamedTuple):
    code: str
    expires: float


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Devices:
    """Codes and tokens are random, and are stored only as hashes."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def offer(self, name: str) -> PairingCode:
        if not re.fullmatch(VALID_NAME, name) or name == "me":
            raise NightrailError(f'"{name}" cannot name a device. Use up to 40 letters, digits, "_", "." and "-".')
        offer = PairingCode(
            "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH)), time.time() + CODE_SECONDS
        )
        with self.connection.transaction():
            self.connection.query("DELETE FROM codes WHERE name = ? OR expires < ?", name, time.time())
            self.connection.query("INSERT INTO codes VALUES (?, ?, ?)", _digest(offer.code), name, offer.expires)
        return offer

    def pair(self, code: str) -> tuple[str, str] | None:
        """Trade a code, once, for a device's id and token. An older device of that name is signed out.

        It may have been lost, so its pushes end too. Only the desk keeps them, as each `ui` pairs it again.
        """
        digest, token = _digest(re.sub(r"[\s-]", "", code).upper()), secrets.token_urlsafe(32)
        with self.connection.transaction():
            for (name,) in self.connection.query(
                "SELECT name FROM codes WHERE hash = ? AND expires > ?", digest, time.time()
            ):
                self.connection.query("DELETE FROM codes WHERE hash = ?", digest)
                kept = self._where("id = ?", name) if name == DESK else []
                if not kept:
                    self.connection.query("DELETE FROM outbox WHERE device = ?", name)
                device = msgspec.json.encode(kept[0] if kept else Device(name, time.time_ns() // 1_000_000))
                self.connection.query("INSERT OR REPLACE INTO devices VALUES (?, ?, ?)", name, _digest(token), device)
                return name, token
        return None

    def holder_of(self, token: str) -> Device | None:
        return next(iter(self._where("token_hash = ?", _digest(token))), None)

    def listed(self) -> list[Device]:
        return self._where("1 ORDER BY id")

    def save(self, device: Device) -> None:
        self.connection.query(
            "UPDATE devices SET settings = ? WHERE id = ?", msgspec.json.encode(device), device.device_id
        )

    def revoke(self, name: str) -> None:
        with self.connection.transaction():
            if not self._where("id = ?", name):
                raise NotFound(f'there is no device "{name}". List them with: nightrail devices')
            for table, column in (("devices", "id"), ("codes", "name"), ("outbox", "device")):
                self.connection.query(f"DELETE FROM {table} WHERE {column} = ?", name)

    def _where(self, condition: str, *values: object) -> list[Device]:
        rows = self.connection.query(f"SELECT settings FROM devices WHERE {condition}", *values)
        return [msgspec.json.decode(settings, type=Device) for (settings,) in rows]
