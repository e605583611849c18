"""From text to YAML events, with syntax errors explained."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from nightrail.config.findings import unreadable

QUOTE_IT = "If this is text that holds YAML's own characters (such as : # * ` [ or {), put it in quotes."


def prepared(text: str) -> str:
    """Mend two things that YAML 1.2 allows and libyaml refuses. No line moves."""
    if "\t" in text:
        text = re.sub(r"(?m)^ *\t[ \t]*$", "", text)
    if "\\u" in text and text.lstrip().startswith("{"):
        # JSON writes an emoji as two escapes.
        pair = r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})"
        text = re.sub(pair, lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    return text


def events(text: str) -> Iterator[Any]:
    try:
        # The pure Python parser refuses a `?` inside braces.
        yield from yaml.parse(text, Loader=yaml.CBaseLoader)
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise unreadable(f"this line holds the control character U+{error.character:04X}. Remove it.", line) from None
    except yaml.MarkedYAMLError as error:
        lines = text.removesuffix("\n").split("\n")
        index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        raise unreadable(_explain(error, lines[index], index), index + 1) from None


def _explain(error: yaml.MarkedYAMLError, line: str, index: int) -> str:
    if re.match(r" *\t", line) and "flow" not in (error.context or ""):
        return "this line is indented with a tab, which YAML forbids. Use spaces."
    if re.match(r"[<=>]{7}", line):
        return "this line is a merge conflict marker. Resolve the conflict."
    begun = error.context_mark.line if error.context_mark else index
    context = f", {error.context} begun on line {begun + 1}" if begun < index else ""
    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        advice = "A backslash is special inside double quotes: use single quotes."
    else:
        advice = f"Check the indentation, and that quotes and brackets close. {QUOTE_IT}"
    return f"not valid YAML: {error.problem}{context}. {advice}"
