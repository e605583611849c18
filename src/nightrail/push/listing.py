"""The paired devices, as any of them may see the others."""

from msgspec import Struct

from nightrail.backlog.database import Connection
from nightrail.push.devices import Devices
from nightrail.push.outbox import trouble


class ListedDevice(Struct, rename="camel"):
    device_id: str
    paired_at: int
    pushes: bool  # a push URL is a secret, so only its own device sees it
    trouble: str | None  # why its last push was not delivered


def listing(connection: Connection) -> list[ListedDevice]:
    errors = trouble(connection)
    return [
        ListedDevice(each.device_id, each.paired_at, bool(each.push), errors.get(each.device_id))
        for each in Devices(connection).listed()
    ]
