"""Python test code with its own names for pytest's and unittest's members spelled out."""

import re
from collections import Counter

_MODULE = r"(?:_?pytest|unittest)\b"
_IMPORT = re.compile(rf"\b(?:from ({_MODULE})[\w.]*+ )?import (\([^()]*+\)|[^;\n]*+)")
_ASSIGNMENT = re.compile(rf"(?m)^(?!pytestmark\b)(\w++) = ({_MODULE}[\w.]*+)")
_NAME = re.compile(r"(?<![\w.])\w++(?! ?=[^=])")
_IMPORTED_USE = re.compile(r"(?<![\w.])(?<!def )\w++(?=[.(])|(?<=@)\w++|(?<=raise )\w++")


def spelled_out(source: str) -> str:
    """Takes the output of `code`."""
    imported = {}
    for module, names in _IMPORT.findall(source):
        for words in filter(None, map(str.split, names.strip("()").split(","))):
            if module or re.match(_MODULE, words[0]):
                imported[words[-1]] = f"{module.lstrip('_')}.{words[0]}" if module else words[0]
    source = _IMPORTED_USE.sub(lambda use: imported.get(use[0], use[0]), source) if imported else source
    if not (assigned := dict(_ASSIGNMENT.findall(source))):
        return source
    # `slow = pytest.mark.skipif(...)` counts at each use, or else once, since another module may use it.
    uses = Counter(_NAME.findall(source))
    source = _ASSIGNMENT.sub(lambda line: f"{line[1]} = _" if uses[line[1]] else line[0], source)
    return _NAME.sub(lambda use: assigned.get(use[0], use[0]), source)
