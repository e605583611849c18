"""The forms that each key's value may take. The loader and the JSON Schema both read them from here."""

from functools import cache

from msgspec import inspect

from nightrail.core.loop import Section

ANCHOR_PREFIX = "x-"
# Beside keywords, a lone string is a glob only if it looks like one: `protect: tets` must not protect nothing.
LOOKS_LIKE_PATH = r"[/*?\[]|\.[A-Za-z0-9]"
Number = inspect.IntType | inspect.FloatType


@cache
def type_of(section: type[Section]) -> inspect.Type:
    return inspect.type_info(section)


def forms_of(kind: inspect.Type) -> tuple[inspect.Type, ...]:
    return kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def may_be_empty(field: inspect.Field) -> bool:
    """Whether `key:` with nothing after it means the default. A switch or a number needs its value."""
    hollow = inspect.NoneType | inspect.ListType | inspect.DictType | inspect.StructType
    return not field.required and any(isinstance(form, hollow) for form in forms_of(field.type))


def keywords(kind: inspect.Type) -> list[str]:
    return [str(word) for form in forms_of(kind) if isinstance(form, inspect.LiteralType) for word in form.values]


def describe(kind: inspect.Type) -> str:
    return " or ".join(_describe(form) for form in forms_of(kind) if not isinstance(form, inspect.NoneType))


def _describe(form: inspect.Type) -> str:
    if isinstance(form, Number):
        noun = "a whole number" if isinstance(form, inspect.IntType) else "a number"
        bounds = {"above": form.gt, "at least": form.ge, "at most": form.le}
        return f"{noun} ({', '.join(f'{word} {bound:g}' for word, bound in bounds.items() if bound is not None)})"
    if isinstance(form, inspect.LiteralType):
        return " or ".join(f'"{word}"' for word in form.values)
    nouns = {inspect.StrType: "text", inspect.BoolType: "true or false", inspect.ListType: "a list"}
    return nouns.get(type(form), "a mapping of keys to values")
