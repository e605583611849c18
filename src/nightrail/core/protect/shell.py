"""Enough of the shell's grammar to tell which programs a command line starts, and in which folder."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

_STRING = r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?"""
_TOKEN = re.compile(
    r"#[^\n]*+|\d?[<>]++&?[ \t]*+[^\s;&|()]*+"
    rf"""|(?P<operator>&&|\|\||\$\(|[;&|()`\n])|(?P<word>(?:{_STRING}|\\.|\$(?!\()|[^\s;&|()<>`"'\\$])++)""",
    re.DOTALL,
)
_OWN_FOLDER = re.compile(r"""\$\(dirname (?:-- )?"?\$\{?(?:0|BASH_SOURCE(?:\[0\])?)\}?"?\)|\$\{0%/\*\}""")
_LEADING_VARIABLE = re.compile(r"\$(?:\w++|\{[^}]*+\}|\([^)]*+\))/?")

# Words that only start the command after them.
_WRAPPERS = frozenset(
    re.split(
        r",\s*",
        """if, then, elif, else, do, while, until, !, {, exec, command, env, time, timeout, nice, nohup, xvfb-run,
        cross-env, dotenv, c8, nyc, npx, bunx, uvx, npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, bundle exec,
        uv run, poetry run, pipenv run, pipx run, pdm run, hatch run, rye run""",
    )
)
_WRAPPER_FOLDER_OPTIONS = ("--directory", "--chdir", "-C")
_WRAPPER_OPTIONS = (*_WRAPPER_FOLDER_OPTIONS, "--with", "--extra", "--group", "--python", "--package", "--from", "-u")
_NOT_A_PROGRAM = re.compile(r"\w++=|-|\d[\d.]*+[smh]?$")


class Call(Struct, frozen=True):
    folder: str
    program: str
    arguments: tuple[str, ...]
    observed: bool = False  # its output is piped or captured, as that of a program under test is

    @property
    def name(self) -> str:
        return posixpath.basename(self.program)


def resolve(folder: str, path: str) -> str:
    """A path from the project's root, which is "". A leading variable is taken to be that root."""
    if variable := _LEADING_VARIABLE.match(path):
        folder, path = "", path[variable.end() :]
    resolved = posixpath.normpath(posixpath.join(folder, path))
    return "" if resolved == "." else resolved


def calls(command: str, folder: str, script_folder: str = "") -> Iterator[Call]:
    text = _OWN_FOLDER.sub(lambda _: f"$ROOT/{script_folder or '.'}", command.replace("\\\n", " "))
    words: list[str] = []
    subshells: list[tuple[str, str]] = []
    for token in _TOKEN.finditer(text + "\n"):
        if token["word"]:
            words.append(re.sub(r"""["'\\]""", "", token[0]) if token[0][0] not in "\"'" else _unquote(token[0]))
        if not (operator := token["operator"]):
            continue
        captured = bool(subshells) and subshells[-1][0] == "$("
        if call := unwrap(folder, words, operator == "|" or captured):
            if call.program in ("cd", "pushd"):
                folder = resolve(folder, call.arguments[-1]) if call.arguments else ""
            else:
                yield call
        words = []
        if operator in ("(", "$("):
            subshells.append((operator, folder))
        elif operator == ")" and subshells:
            folder = subshells.pop()[1]


def _unquote(word: str) -> str:
    """Only the outer kind of quote goes: the inner kind belongs to a nested command, as in `sh -c`."""
    return word.replace(word[0], "")


def unwrap(folder: str, words: Sequence[str], observed: bool = False) -> Call | None:
    """The call that remains once assignments, keywords and launchers are taken off the front."""
    at = 0
    while at < len(words):
        word = words[at]
        if word in _WRAPPER_FOLDER_OPTIONS and at + 1 < len(words):
            folder = resolve(folder, words[at + 1])
        if word in _WRAPPER_OPTIONS or " ".join(words[at : at + 2]) in _WRAPPERS - {word}:
            at += 2
        elif word in _WRAPPERS or _NOT_A_PROGRAM.match(word):
            at += 1
        else:
            return Call(folder, word, tuple(words[at + 1 :]), observed)
    return None


def options(arguments: Sequence[str], names: Collection[str]) -> list[str]:
    """The values given to these options, as `--name value` or `--name=value`."""
    values = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, value = argument.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def operands(arguments: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """The arguments that are neither options nor the values of the `valued` ones."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [argument for previous, argument in pairs if not argument.startswith("-") and previous not in valued]
