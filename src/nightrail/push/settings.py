"""Checking and saving what a device wants to hear of, and where."""

from msgspec import structs

from nightrail.backlog.database import Connection
from nightrail.core.errors import NightrailError
from nightrail.journal.home import make_private
from nightrail.push import ntfy, outbox, services
from nightrail.push.devices import Device, Devices
from nightrail.push.message import push_folder
from nightrail.push.quiet import window_of, zone_of

LONGEST_URL = 2000


def checked(device: Device) -> Device:
    """An empty text, as a form leaves it, means none. No error repeats the push URL, which is a secret."""
    given = device.push, device.notify.quiet_hours, device.notify.timezone
    url, hours, timezone = ((text or "").strip() or None for text in given)
    if hours:
        window_of(hours)
    zone_of(timezone)
    if url:
        if len(url) > LONGEST_URL or " " in url or not url.isprintable():
            raise NightrailError(f"a push URL has at most {LONGEST_URL} characters, and no space or control character.")
        if ntfy.takes(url):
            ntfy.request_to(url)
        else:
            services.service_at(url)
    return structs.replace(
        device, push=url, notify=structs.replace(device.notify, quiet_hours=hours, timezone=timezone)
    )


def apply(connection: Connection, device: Device) -> Device:
    """Check and save. What still waits for the device is tried again at once, under its new settings."""
    device, devices = checked(device), Devices(connection)
    box = outbox.Outbox(connection, device.device_id)
    if device.push:
        make_private(push_folder())
    with connection.transaction():
        before = box.device()
        devices.save(device)
        if not device.push:
            box.empty()
        elif before and before.push != device.push:
            box.forget_trouble()
        box.wake()
    outbox.kick()
    return device
