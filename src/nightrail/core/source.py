"""Source code with its comments and strings out of the way, so that patterns see code alone."""

import posixpath
import re
from collections.abc import Callable
from typing import Literal

Language = Literal["python", "javascript", "go", "rust", "java", "ruby"]

_SUFFIXES: dict[Language, str] = {
    "python": ".py",
    "javascript": ".js .jsx .mjs .cjs .ts .tsx .mts .cts",
    "go": ".go",
    "rust": ".rs",
    "java": ".java .kt .kts .groovy .gradle",
    "ruby": ".rb",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# Every closing mark is optional: an opening that is never closed is consumed once, not searched from again.
_SLASHES = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
# Rust's block comments nest. One that is nested deeper than this takes the rest of the file.
_NESTED = r"//[^\n]*+|" + r"/\*(?:[^/*]++|/(?!\*)|\*(?!/)|" * 6 + r"/\*.*" + r")*+(?:\*/|\Z)" * 6
_HASH = r"#[^\n]*+"
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_TRIPLE = r'''"""(?:[^\\]|\\.)*?(?:"""|\\?\Z)|\'\'\'(?:[^\\]|\\.)*?(?:\'\'\'|\\?\Z)'''
_REGEX = r"(?:(?<=[(,=:\[~])|(?<=[(,=:~]\ ))/(?![>\ ])(?:[^/\\\n\[]|\\.|\[[^\]\n]*+\]?)++/?"
_COMMENTS_AND_STRINGS: dict[Language, tuple[str, str]] = {
    "python": (_HASH, f"{_TRIPLE}|{_QUOTED}"),
    "javascript": (_SLASHES, rf"{_QUOTED}|`(?:[^`\\]|\\.)*+`?|{_REGEX}"),
    "go": (_SLASHES, f"{_QUOTED}|`[^`]*+`?"),
    "rust": (
        _NESTED,
        r"""\b[bc]?r(?P<end>#{0,9})".*?(?:"(?P=end)|\Z)|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.[\w{}]{0,9})'""",
    ),
    "java": (_SLASHES, f"{_TRIPLE}|{_QUOTED}"),
    "ruby": (
        rf"{_HASH}|^=begin\b.*?(?:^=end\b|\Z)|^__END__$.*",
        rf"""<<[-~]['"]?(?P<end>\w++).*?(?:^[ \t]*+(?P=end)$|\Z)|{_QUOTED}|{_REGEX}""",
    ),
}
_BRACKET = re.compile(r"[(\[{]|([)\]}])")


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(posixpath.splitext(path)[1])


def code(
    text: str, language: Language, *, keep_strings: bool = False, comment: Callable[[str], str] | None = None
) -> str:
    """The text without comments, or with what `comment` makes of them.

    Each string becomes a quoted number, equal for equal strings.
    """

    def replace(match: re.Match[str]) -> str:
        if match["comment"]:
            return comment(match[0]) if comment else ""
        return match[0] if keep_strings else f'"{abs(hash(match[0]))}"'

    comments, strings = _COMMENTS_AND_STRINGS[language]
    return re.sub(f"(?P<comment>{comments})|{strings}", replace, text, flags=re.DOTALL | re.MULTILINE)


def compact(source: str) -> str:
    """Code without what a formatter changes: spacing and trailing commas."""
    return re.sub(r",(?=[)\]}])", "", "".join(source.split()))


def closing(source: str, opening: int) -> int:
    """The position just after the bracket that closes the one at `opening`, or the end."""
    depth = 0
    for bracket in _BRACKET.finditer(source, opening):
        depth += -1 if bracket[1] else 1
        if depth <= 0:
            return bracket.end()
    return len(source)
