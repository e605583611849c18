"""A JSON Schema of the config, as lenient as the loader."""

from typing import Any

from msgspec import inspect

from nightrail.config.descriptions import DESCRIPTIONS
from nightrail.config.forms import ANCHOR_PREFIX, LOOKS_LIKE_PATH, Number, forms_of, keywords, may_be_empty, type_of
from nightrail.config.limits import MAX_NUMBER
from nightrail.core.loop import Check, Loop

Schema = dict[str, Any]
_TEXT: Schema = {"type": ["string", "number", "boolean"]}  # `run: true` and `model: 4.10` are read as typed


def json_schema() -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "nightrail config",
        **_schema(type_of(Loop)),
        "patternProperties": {f"^{ANCHOR_PREFIX}": {"description": "Ignored: a home for YAML anchors."}},
    }


def _schema(kind: inspect.Type, *, nullable: bool = False) -> Schema:
    options: list[Schema] = []
    for form in forms_of(kind):
        if isinstance(form, inspect.ListType):
            options.append({"type": "array", "items": _schema(form.item_type)})
            options.append({"type": "string", "pattern": LOOKS_LIKE_PATH} if keywords(kind) else {"type": "string"})
        elif isinstance(form, inspect.StructType):
            options += [_section(form), _TEXT] if form.cls is Check else [_section(form)]
        elif not isinstance(form, inspect.NoneType):
            options.append(_simple(form))
    if nullable:
        options.append({"type": "null"})
    return options[0] if len(options) == 1 else {"anyOf": options}


def _section(form: inspect.StructType) -> Schema:
    properties = {}
    for field in form.fields:
        described = {"description": DESCRIPTIONS[form.cls.__name__][field.name]}
        default = {"default": field.default} if isinstance(field.default, str | int | float) else {}
        properties[field.name] = described | _schema(field.type, nullable=may_be_empty(field)) | default
    required = [field.name for field in form.fields if field.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _simple(form: inspect.Type) -> Schema:
    if isinstance(form, inspect.DictType):
        return {"type": "object", "additionalProperties": _schema(form.value_type)}
    if isinstance(form, inspect.LiteralType):
        return {"enum": list(form.values)}
    if isinstance(form, Number):
        bounds = {"exclusiveMinimum": form.gt, "minimum": form.ge, "maximum": form.le or MAX_NUMBER}
        kind = "integer" if isinstance(form, inspect.IntType) else "number"
        return {"type": kind} | {name: bound for name, bound in bounds.items() if bound is not None}
    return {"type": "boolean"} if isinstance(form, inspect.BoolType) else _TEXT
