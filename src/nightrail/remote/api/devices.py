"""Pairing, and each device's settings."""

import time

from msgspec import UNSET, Struct, UnsetType, structs
from starlette.requests import Request
from starlette.responses import Response

from nightrail.core.errors import NightrailError
from nightrail.push import announce, settings
from nightrail.push.devices import Device
from nightrail.push.listing import ListedDevice, listing
from nightrail.remote.guard import COOKIE, device_of
from nightrail.remote.routing import Refusal, json_response, route
from nightrail.remote.services import WRONG_CODE_SECONDS, services_of

COOKIE_SECONDS = 400 * 86400  # the longest that browsers allow


class Pairing(Struct):
    code: str


class Paired(Struct, rename="camel"):
    device_id: str
    token: str


class NotifyChange(Struct, rename="camel", forbid_unknown_fields=True):
    on_alert: bool | UnsetType = UNSET
    on_round_discarded: bool | UnsetType = UNSET
    on_report: bool | UnsetType = UNSET
    quiet_hours: str | UnsetType | None = UNSET
    timezone: str | UnsetType | None = UNSET


class DeviceChange(Struct, forbid_unknown_fields=True):
    push: str | UnsetType | None = UNSET
    notify: NotifyChange | UnsetType = UNSET
    timezone: str | UnsetType | None = UNSET  # the same as in `notify`


@route("POST", "/devices", 201, Paired)
def pair(request: Request, body: Pairing) -> Response:
    """Trade a code from `nightrail pair` for a token. A code works once."""
    services = services_of(request)
    if services.pairing_is_paused:
        raise Refusal(429, "too many wrong codes. Try again in a minute.", {"Retry-After": str(WRONG_CODE_SECONDS)})
    paired = services.devices.pair(body.code)
    if paired is None:
        services.wrong_codes.append(time.monotonic())
        raise Refusal(403, "that code is wrong, used or expired. Get another with: nightrail pair --name NAME")
    response = json_response(Paired(*paired), 201)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, paired[1], COOKIE_SECONDS, path="/v1", secure=secure, httponly=True, samesite="strict")
    return response


@route("GET", "/devices")
def list_devices(request: Request) -> list[ListedDevice]:
    """Every paired device."""
    return listing(services_of(request).connection)


@route("GET", "/devices/me")
def own_device(request: Request) -> Device:
    """The device that the token belongs to."""
    return device_of(request)


@route("PATCH", "/devices/me")
def change_device(request: Request, body: DeviceChange) -> Device:
    """Change where pushes go, and which. What is left out stays as it is."""
    device = device_of(request)
    given = {"timezone": body.timezone} | _set_fields(body.notify)
    notify = structs.replace(device.notify, **{name: value for name, value in given.items() if value is not UNSET})
    changed = structs.replace(device, push=device.push if body.push is UNSET else body.push or None, notify=notify)
    try:
        changed = settings.checked(changed)
    except NightrailError as error:
        raise Refusal(400, str(error)) from None
    settings.apply(services_of(request).connection, changed)
    return changed


def _set_fields(change: NotifyChange | UnsetType) -> dict[str, object]:
    return (
        {} if change is UNSET else {name: value for name, value in structs.asdict(change).items() if value is not UNSET}
    )


@route("POST", "/devices/me/test", 202)
def test_push(request: Request) -> None:
    """Send this device a test push."""
    announce.send_test(services_of(request).connection, device_of(request))


@route("DELETE", "/devices/me", 204)
def sign_out(request: Request) -> None:
    """Revoke this device's own token."""
    revoke(request, device_of(request).device_id)


@route("DELETE", "/devices/{name}", 204)
def revoke(request: Request, name: str) -> None:
    """Revoke a device's token."""
    services_of(request).devices.revoke(name)
