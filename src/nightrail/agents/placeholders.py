"""Filling `{prompt}`, `{prompt_file}` and `{model}` into a shell command.

A value never becomes part of the script. It is passed as an argument, and its placeholder becomes a
reference to it, so the shell does not parse it whatever quotes the user wrote.
"""

import re

from nightrail.core.errors import ConfigError

_PLACEHOLDER = re.compile(r"(?<!\$)\{(prompt|prompt_file|model)\}")
_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\\.|\$\(|.", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'[^']*'")
_COMMENT = re.compile(r"(?<![^\s;&|(])#.*")
_HERE_MARK = re.compile(r"""(?<!<)<<-?[ \t]*(["'\\]?)(\w+)["']?""")


def placeholders(command: str) -> set[str]:
    return set(_PLACEHOLDER.findall(command))


def shell_argv(command: str, values: dict[str, str]) -> list[str]:
    names = sorted(placeholders(command))
    if not names:
        return ["/bin/sh", "-c", command]
    prelude = "".join(f"nightrail_{name}=$1; shift; " for name in names)
    return ["/bin/sh", "-c", prelude + _with_references(command), "sh", *(values[name] for name in names)]


def _refer(text: str, quote: str = "") -> str:
    # ${x+"$x"} is one unsplit word when bare, in double quotes and in a here-document alike.
    return _PLACEHOLDER.sub(rf'{quote}${{nightrail_\1+"$nightrail_\1"}}{quote}', text)


def _with_references(command: str) -> str:
    script, at = "", 0
    closers: list[str] = []
    documents: list[re.Match[str]] = []  # here-documents that begin on the next line
    while token := _TOKEN.match(command, at):
        text, bare = token[0], closers[-1:] != ['"']
        if bare and (quoted := _SINGLE_QUOTED.match(command, at)):
            text = quoted[0]
            script += _refer(text, "'")
        elif bare and (comment := _COMMENT.match(command, at)):
            text = comment[0]
            script += text
        elif bare and text == "\n" and documents:
            text = _document(command[at:], documents.pop(0))
            script += _refer(text)
        else:
            if bare and (mark := _HERE_MARK.match(command, at)):
                documents.append(mark)
            elif closers[-1:] == [text]:
                closers.pop()
            elif text in ('"', "`"):
                closers.append(text)
            elif text == "$(" or (bare and text == "("):
                closers.append(")")
            script += _refer(text)
        at += len(text)
    return script


def _document(rest: str, mark: re.Match[str]) -> str:
    end = re.search(rf"\n\t*{mark[2]}$", rest, re.MULTILINE)
    body = rest[: end.end()] if end else rest
    if mark[1] and placeholders(body):
        raise ConfigError(f"the shell fills nothing in after {mark[0]}. Write <<{mark[2]}, or use {{prompt_file}}")
    return body
