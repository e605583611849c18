"""What every request passes through: the Host and Origin checks, the token, and the page's security headers."""

from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nightrail.core.errors import NightrailError
from nightrail.push.devices import Device, Devices
from nightrail.push.links import LOOPBACK
from nightrail.remote.routing import Refusal

COOKIE = "nightrail"
OPEN = ("POST", "/v1/devices")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_of(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")


def device_of(request: Request) -> Device:
    device: Device = request.state.device
    return device


class Guard:
    def __init__(self, app: ASGIApp, devices: Devices, public_url: str | None) -> None:
        self.app, self.devices = app, devices
        self.public = urlsplit(public_url.lower()) if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        async def receive_if_still_paired() -> Message:
            message = await receive()
            if scope["method"] != "GET" and not message.get("more_body"):  # it may have been revoked as it sent
                await self._admit(Request(scope))
            return message

        try:
            await self._admit(Request(scope))
            await self.app(scope, receive_if_still_paired, send_with_headers)
        except Refusal as refusal:
            await refusal.response(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass

    async def _admit(self, request: Request) -> None:
        host, origin, path = (
            request.headers.get("host", "").lower(),
            request.headers.get("origin"),
            request.scope["path"],
        )
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            name = None
        # A page on another site can point its own name at this address, but cannot change the name that it sends.
        if name not in (*LOOPBACK, *([self.public.hostname] if self.public else [])):
            raise Refusal(403, "this server does not answer to that Host. To add a name, serve with --url")
        own = [f"http://{host}", *([f"{self.public.scheme}://{self.public.netloc}"] if self.public else [])]
        if origin is not None and origin.lower() not in own:
            raise Refusal(403, "requests from another Origin are refused")
        if path.lstrip("/").startswith("v1") and (request.method, path) != OPEN:
            try:
                request.state.device = await run_in_threadpool(self.devices.holder_of, token_of(request))
            except NightrailError as error:
                raise Refusal(409, str(error)) from None
            if request.state.device is None:
                message = "a paired device's token is needed. Get a code with: nightrail pair --name NAME"
                raise Refusal(401, message, {"WWW-Authenticate": "Bearer"})
