"""Which scripts of which packages a JavaScript package manager or task runner is asked to run."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from nightrail.core.protect.shell import Call, operands, options, resolve, unwrap

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SEQUENCERS = ("npm-run-all", "run-s", "run-p")
_MONOREPO_RUNNERS = ("turbo", "lerna")
CLIENTS = (*_MANAGERS, *_SEQUENCERS, *_MONOREPO_RUNNERS, "node")

_FOLDER_OPTIONS = ("--prefix", "-C", "--dir", "--cwd")
_MEMBER_OPTIONS = ("--workspace", "--filter", "-F", "--scope")
_EVERY_MEMBER = {"--workspaces", "-ws", "-r", "--recursive", "workspaces"}
_VERBS = ("run", "run-script", "workspaces", "foreach")
_SHORT_NAMES = {"t": "test", "tst": "test"}


class Request(Struct, frozen=True):
    folder: str
    scripts: list[str]  # patterns
    members: list[str] = []  # selectors of workspace packages; none means the nearest package
    otherwise: Call | None = None  # what runs if there is no such script, as in `yarn eslint`


def request(call: Call) -> Request | None:
    name = call.name
    arguments = call.arguments[: call.arguments.index("--")] if "--" in call.arguments else call.arguments
    if name == "node":
        scripts = options(arguments, ("--run",))
        return Request(call.folder, scripts) if scripts else None
    member_options = (*_MEMBER_OPTIONS, "-w") if name == "npm" else (*_MEMBER_OPTIONS, "workspace")
    words = [word for word in operands(arguments, _FOLDER_OPTIONS + member_options) if word not in member_options]
    while words[:1] and words[0] in _VERBS:
        words.pop(0)
    if not words or (name == "bun" and "." in words[0]):
        return None
    folder = resolve(call.folder, posixpath.join("", *options(arguments, _FOLDER_OPTIONS)))
    everywhere = name in _MONOREPO_RUNNERS or not _EVERY_MEMBER.isdisjoint(arguments)
    members = options(arguments, member_options) or (["*"] if everywhere else [])
    if name not in _MANAGERS:
        return Request(folder, words, members)
    program = unwrap(folder, arguments[arguments.index(words[0]) :])
    return Request(folder, [_SHORT_NAMES.get(words[0], words[0])], members, None if name == "npm" else program)


def selects(selectors: Sequence[str], folder: str, package: str) -> bool:
    patterns = [selector.removeprefix("./").strip("./^") for selector in selectors]
    names = (folder, posixpath.dirname(folder), package, package.rpartition("/")[2])
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
