"""What unquoted text means in YAML 1.2. PyYAML's own resolver is 1.1, where `no` and `off` are booleans."""

import re

WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"(0x[0-9a-fA-F]+|0o[0-7]+)|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> object:
    """`.inf` and `.nan` stay text, since no key takes them."""
    if text in WORDS:
        return WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return int(text, 0) if number[1] else float(text)
    return text
