"""From text to YAML events, with syntax errors explained."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from nightrail.config.findings import unreadable

QUOTE_IT = "If this is text that holds YAML's own characters (such as : # * ` [ or {), put it in quotes."
# What pasting and merging leave behind.
_STRAYS = {
    r"^[<=>]{7}": "is a merge conflict marker. Resolve the conflict.",
    r"^```": "is a Markdown fence. Remove it.",
    r"^\s*(//|/\*)": 'is a JavaScript comment. Start a comment with "#".',
    "(^ *|[:-])\xa0": "has a no-break space. Type an ordinary one.",
}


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
        raise unreadable(_explain(error, lines, index), index + 1) from None


def _explain(error: yaml.MarkedYAMLError, lines: list[str], index: int) -> str:
    begun = error.context_mark.line if error.context_mark else index
    if re.match(r" *\t", lines[index]) and "flow" not in (error.context or ""):
        return "this line is indented with a tab, which YAML forbids. Use spaces."
    # The parser often stumbles a line after the cause.
    for number in index, begun, index - 1:
        for pattern, cause in _STRAYS.items():
            if 0 <= number < len(lines) and re.search(pattern, lines[number]):
                return f"not valid YAML: line {number + 1} {cause}"
    context = f", {error.context} begun on line {begun + 1}" if begun < index else ""
    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        advice = "A backslash is special inside double quotes: use single quotes."
    else:
        advice = f"Check the indentation, and that quotes and brackets close. {QUOTE_IT}"
    return f"not valid YAML: {error.problem}{context}. {advice}"
