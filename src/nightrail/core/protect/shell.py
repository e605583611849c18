"""Enough of the shell's grammar to tell which programs a command line starts, and in which folder."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

_STRING = r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?"""
_TOKEN = re.compile(
    r"#[^\n]*+|(?!<\()(?P<redirect>\d?[<>]++&?)[ \t]*+(?P<file>[^\s;&|()]*+)"
    rf"""|(?P<operator>&&|\|\||[$<]\(|[;&|()`\n])|(?P<word>(?:{_STRING}|\\.|\$(?!\()|[^\s;&|()<>`"'\\$])++)""",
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
_QUOTED_CAPTURE = re.compile(r"\$\(([^()]*+)")
# These show or drop what they are given, and pass no judgement on it.
_VIEWERS = ("tee", "cat", "tail", "head", "echo", "rm", "exit")
_COMPARERS = ("diff", "cmp")


class Call(Struct, frozen=True):
    folder: str
    program: str
    arguments: tuple[str, ...]
    observed: bool = False  # something examines its output, as that of a program under test is

    @property
    def name(self) -> str:
        return posixpath.basename(self.program)


def resolve(folder: str, path: str) -> str:
    """A path from the project's root, which is "". A leading variable is taken to be that root."""
    if variable := _LEADING_VARIABLE.match(path):
        folder, path = "", path[variable.end() :]
    resolved = posixpath.normpath(posixpath.join(folder, path))
    return "" if resolved == "." else resolved


class _Step(Struct, frozen=True):
    call: Call
    piped: bool = False
    files: tuple[str, ...] = ()  # where its output is redirected


def calls(command: str, folder: str, script_folder: str = "") -> list[Call]:
    text = _OWN_FOLDER.sub(lambda _: f"$ROOT/{script_folder or '.'}", command.replace("\\\n", " "))
    found: list[Call] = []
    read_later: set[str] = set()
    compared_later: set[str] = set()
    examines_input = examines_status = False
    for step in reversed(list(_steps(text, folder))):
        call = step.call
        observed = (
            call.observed
            or (step.piped and examines_input)
            or examines_status
            or not read_later.isdisjoint(step.files)
            or not compared_later.isdisjoint(operands(call.arguments))
        )
        found.append(replace(call, observed=observed))
        examines_input = observed or call.name not in _VIEWERS
        examines_status = call.name in ("test", "[", "[[") and "$?" in call.arguments and "0" not in call.arguments
        read_later.update(call.arguments if examines_input else ())
        read_later.discard("/dev/null")
        compared_later.update(call.arguments if call.name in _COMPARERS else ())
    return found[::-1]


def _steps(text: str, folder: str) -> Iterator[_Step]:
    words: list[str] = []
    files: list[str] = []
    subshells: list[tuple[str, str]] = []
    in_backticks = False
    for token in _TOKEN.finditer(text + "\n"):
        if word := token["word"]:
            words.append(re.sub(r"""["'\\]""", "", word) if word[0] not in "\"'" else _unquote(word))
            for inner in _QUOTED_CAPTURE.findall(word) if word[0] != "'" else ():
                yield from (_Step(replace(step.call, observed=True)) for step in _steps(inner, folder))
        elif token["redirect"] in (">", ">>", "1>"):
            files.append(token["file"].strip("\"'"))
        if not (operator := token["operator"]):
            continue
        captured = in_backticks or (bool(subshells) and subshells[-1][0] != "(")
        if call := unwrap(folder, words, captured):
            if call.program in ("cd", "pushd"):
                folder = resolve(folder, call.arguments[-1]) if call.arguments else ""
            else:
                yield _Step(call, operator == "|", tuple(files))
        words, files = [], []
        in_backticks ^= operator == "`"
        if operator.endswith("("):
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
