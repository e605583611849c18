"""Loading a config file, and holding the SDK's objects to the same rules."""

from pathlib import Path

from msgspec import Struct, structs

from nightrail.config.builder import build
from nightrail.config.findings import InvalidConfig, KeyPath, unreadable
from nightrail.config.limits import MAX_FILE_BYTES
from nightrail.config.tree import tree_of
from nightrail.core.loop import Loop


class Loaded(Struct, frozen=True):
    loop: Loop
    path: Path
    lines: dict[KeyPath, int]  # such as ("checks", 0, "run"): 7

    def line_of(self, key: KeyPath) -> int:
        """The line of a key or, where it was left out, of the nearest section around it."""
        while key not in self.lines:
            key = key[:-1]
        return self.lines[key]


def load(path: Path) -> Loaded:
    try:
        loop, lines = parse(_read_text(path))
    except InvalidConfig as error:
        raise InvalidConfig([structs.replace(finding, file=shown(path)) for finding in error.findings]) from None
    return Loaded(loop, path, lines)


def parse(text: str) -> tuple[Loop, dict[KeyPath, int]]:
    from nightrail.config.reader import read_yaml  # a loop built in Python does not pay for PyYAML

    return build(read_yaml(text))


def validate(loop: Loop) -> Loop:
    """A copy of the loop whose every value has the declared type."""
    return build(tree_of(loop))[0]


def shown(path: Path) -> str:
    """A path as messages name it: from the current folder, where it lies below."""
    cwd = Path.cwd()
    return str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise unreadable("no such file. Run `nightrail init` to write a config.") from None
    except OSError as error:
        raise unreadable(f"cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise unreadable("is not UTF-8 text. Save it as UTF-8.") from None
    if len(text.encode()) > MAX_FILE_BYTES:
        raise unreadable(f"is over {MAX_FILE_BYTES:,} bytes. Move long text to a file that the goal names.")
    return text
