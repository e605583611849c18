"""The server: the API and the page, on one port."""

import importlib
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount
from starlette.routing import Route as StarletteRoute
from starlette.staticfiles import StaticFiles

from nightrail.core.errors import NightrailError
from nightrail.remote.guard import Guard
from nightrail.remote.routing import ROUTES, Problem, Refusal, Route, json_response
from nightrail.remote.services import Services

for _name in ("devices", "backlog", "runs", "streams"):
    importlib.import_module(f"nightrail.remote.api.{_name}")

MOST_CONNECTIONS = 1000
MOST_HEADER_BYTES = 64 * 1024
PAGE = Path(__file__).with_name("page")


def application(services: Services, public_url: str | None) -> Starlette:
    paths: dict[str, dict[str, Route]] = {}
    for each in ROUTES:
        paths.setdefault(each.path, {})[each.method] = each
    app = Starlette(
        routes=[
            *(StarletteRoute(path, _endpoint(methods), methods=list(methods)) for path, methods in paths.items()),
            StarletteRoute("/", lambda _: FileResponse(PAGE / "index.html")),
            Mount("/page", StaticFiles(directory=PAGE)),
        ],
        middleware=[Middleware(Guard, services.devices, public_url)],
        exception_handlers={HTTPException: _as_problem, Refusal: _as_problem},
    )
    app.router.redirect_slashes = False
    app.state.services = services
    return app


def _endpoint(methods: dict[str, Route]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return await methods["GET" if request.method == "HEAD" else request.method].respond(request)

    return endpoint


def _as_problem(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.response
    assert isinstance(error, HTTPException)
    return json_response(
        Problem(f"{error.detail}. The routes are in /v1/openapi.json"), error.status_code, dict(error.headers or {})
    )


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NightrailError(
            f"cannot listen on {host} port {port}: {error.strerror}. Choose another: --port 0"
        ) from None


def serve(listener: socket.socket, services: Services, public_url: str | None) -> None:
    config = uvicorn.Config(
        application(services, public_url),
        lifespan="off",
        http="h11",  # httptools, which uvicorn prefers if it is installed, takes headers of any size
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
        ws="none",
        log_level="error",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])
