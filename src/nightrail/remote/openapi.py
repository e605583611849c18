"""The OpenAPI document, made from the routes."""

from functools import cache
from http import HTTPStatus
from types import NoneType
from typing import Any

import msgspec

from nightrail import __version__
from nightrail.remote.guard import COOKIE, OPEN
from nightrail.remote.routing import ROUTES, Problem, Route, route

EVENT_STREAM = "text/event-stream"
REFUSALS = (400, 401, 403, 404, 409, 413, 415, 429)
REFERENCE = "#/components/schemas/{name}"


@route("GET", "/openapi.json")
def openapi() -> dict[str, Any]:
    """This document."""
    return _document()


@cache
def _document() -> dict[str, Any]:
    types = [
        Problem,
        *(each for one in ROUTES for each in (one.answer, one.body) if each not in (None, NoneType, EVENT_STREAM)),
    ]
    schemas, components = msgspec.json.schema_components(types, ref_template=REFERENCE)
    content = {kind: {"application/json": {"schema": schema}} for kind, schema in zip(types, schemas, strict=True)}
    content[EVENT_STREAM] = {EVENT_STREAM: {"schema": {"type": "string"}}}
    paths: dict[str, dict[str, Any]] = {}
    for each in ROUTES:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, content)
    schemes = {
        "token": {"type": "http", "scheme": "bearer"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": COOKIE},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "nightrail", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
        "security": [{name: []} for name in schemes],
    }


def _operation(each: Route, content: dict[Any, Any]) -> dict[str, Any]:
    def response(status: int, kind: Any) -> dict[str, Any]:
        return {"description": HTTPStatus(status).phrase} | ({"content": content[kind]} if kind in content else {})

    parameters = [
        {
            "name": field.name,
            "in": "path" if f"{{{field.name}}}" in each.path else "query",
            "required": field.required,
            "schema": msgspec.json.schema(field.type),
        }
        for field in msgspec.structs.fields(each.parameters)
    ]
    return {
        "operationId": each.handler.__name__,
        "description": " ".join((each.handler.__doc__ or "").split()),
        "parameters": parameters,
        "responses": {str(each.status): response(each.status, each.answer)}
        | {str(status): response(status, Problem) for status in REFUSALS},
        **({"requestBody": {"required": True, "content": content[each.body]}} if each.body else {}),
        **({"security": []} if (each.method, each.path) == OPEN else {}),
    }
