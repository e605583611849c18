"""Routes, declared once: a handler's annotations give both the parsing of its request and its OpenAPI entry."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from nightrail.core.errors import NightrailError, NotFound
from nightrail.journal.encoding import encode

MOST_BODY_BYTES, BODY_SECONDS = 64 * 1024, 30
GIVEN = ("body", "request")  # a handler's other parameters come from the path and the query
Handler = TypeVar("Handler", bound=Callable[..., Any])


class Problem(Struct):
    error: str


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.response = json_response(Problem(message), status, headers)


class Route(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Any]
    status: int
    answer: Any  # the type of the response's body
    body: Any
    parameters: type[Struct]

    async def respond(self, request: Request) -> Response:
        try:
            values = dict(request.query_params) | request.path_params
            arguments = msgspec.structs.asdict(msgspec.convert(values, self.parameters, strict=False))
            if self.body:
                arguments["body"] = msgspec.json.decode(await _read_json(request), type=self.body)
            if "request" in self.handler.__annotations__:
                arguments["request"] = request
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(400, f"the request is malformed: {error}") from None
        try:
            answer = await run_in_threadpool(self.handler, **arguments)
        except NightrailError as error:
            raise Refusal(404 if isinstance(error, NotFound) else 409, str(error)) from None
        if isinstance(answer, Response):
            return answer
        return Response(status_code=self.status) if answer is None else json_response(answer, self.status)


ROUTES: list[Route] = []


def route(method: str, path: str, status: int = 200, answer: Any = None) -> Callable[[Handler], Handler]:
    """`answer` is the body's type, for a handler that makes its own Response."""

    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        fields = [
            (name, hints[name]) if each.default is each.empty else (name, hints[name], each.default)
            for name, each in inspect.signature(handler).parameters.items()
            if name not in GIVEN
        ]
        parameters = msgspec.defstruct(handler.__name__, fields, kw_only=True)
        ROUTES.append(
            Route(method, f"/v1{path}", handler, status, answer or hints["return"], hints.get("body"), parameters)
        )
        return handler

    return register


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(value), status, {"Cache-Control": "no-store", **(headers or {})}, "application/json")


async def _read_json(request: Request) -> bytes:
    # A form on another site cannot send this type.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "the body must be JSON, with Content-Type: application/json")
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BODY_BYTES:
                    raise Refusal(413, f"the body is over the limit of {MOST_BODY_BYTES:,} bytes")
    except TimeoutError:
        raise Refusal(408, f"the body did not arrive within {BODY_SECONDS} s") from None
    return bytes(body)
