"""Loading a config file, and holding the SDK's objects to the same rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from nightrail.config.builder import build
from nightrail.config.findings import InvalidConfig, KeyPath, unreadable
from nightrail.config.limits import MAX_FILE_BYTES
from nightrail.config.tree import tree_of
from nightrail.core.loop import Loop
from nightrail.core.text import decoded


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
    with findings_in(path):
        loop, lines = parse(read_config_text(path))
    return Loaded(loop, path, lines)


@contextmanager
def findings_in(path: Path) -> Iterator[None]:
    """Names the file in the findings raised inside that name no other."""
    try:
        yield
    except InvalidConfig as error:
        raise InvalidConfig([structs.replace(each, file=each.file or shown(path)) for each in error.findings]) from None


def parse(text: str) -> tuple[Loop, dict[KeyPath, int]]:
    from nightrail.config.reader import read_yaml  # a loop built in Python does not pay for PyYAML

    return build(read_yaml(text), Loop)


def validate(loop: Loop) -> Loop:
    """A copy of the loop whose every value has the declared type."""
    return build(tree_of(loop), Loop)[0]


def shown(path: Path) -> str:
    """A path as messages name it: from the current folder, where it lies below."""
    cwd = Path.cwd()
    return str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)


def read_config_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise unreadable("no such file. Run `nightrail init` to write a config.") from None
    except OSError as error:
        raise unreadable(f"cannot be read: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise unreadable(f"is over {MAX_FILE_BYTES:,} bytes. Move long text to a file that the goal names.")
    return require_text(content)


def require_text(content: bytes) -> str:
    try:
        return decoded(content)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise unreadable("this is not UTF-8 text. Save it as UTF-8.", line) from None
