"""Moving git objects between machines, as packs."""

import re
from collections.abc import Iterable, Iterator

from nightrail.core.errors import NightrailError
from nightrail.workspace.git import Git

MOST_BYTES = 200 << 20
LOOSE_BELOW_BYTES = 1 << 20  # a pack for each round would slow every later git command
TREE_FIELDS = ("tree", "base", "output", "merged", "kept", "against")  # of events
TREE = re.compile(f'"(?:{"|".join(TREE_FIELDS)})": ?"([0-9a-f]{{40}})"'.encode())


class TooLarge(NightrailError):
    """More than MOST_BYTES would have to travel."""


def trees_in(journal: bytes) -> set[str]:
    return {name.decode() for name in TREE.findall(journal)}


def missing(git: Git, wanted: Iterable[str], had: Iterable[str]) -> list[str]:
    """The objects that `wanted` needs and `had` does not supply. Names unknown here are passed over."""
    revisions = "".join([*(f"{name}\n" for name in wanted), *(f"^{name}\n" for name in had)])
    options = ("--objects", "--no-object-names", "--ignore-missing", "--stdin")
    return git.line("rev-list", *options, stdin=revisions.encode()).split()


def contents(git: Git, objects: list[str]) -> Iterator[bytes]:
    """The objects one by one, each whole."""
    with git.start("cat-file", "--batch") as process:
        assert process.stdin and process.stdout
        for name in objects:
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
            size = int(process.stdout.readline().split()[2])
            if size > MOST_BYTES:
                process.kill()
                raise TooLarge(f"a file of {size >> 20} MB is over the {MOST_BYTES >> 20} MB that can be sent")
            yield process.stdout.read(size + 1)[:-1]


def pack(git: Git, objects: list[str]) -> bytes:
    if not objects:
        return b""
    with git.start("pack-objects", "-q", "--stdout") as process:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write("\n".join([*objects, ""]).encode())
        process.stdin.close()
        content = process.stdout.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            process.kill()
            raise TooLarge(f"its files are over the {MOST_BYTES >> 20} MB that can be sent")
        if process.wait():
            raise NightrailError(f"git cannot pack its files: {process.stderr.read().decode(errors='replace').strip()}")
    return content


def unpack(git: Git, content: bytes) -> None:
    if content:
        small = len(content) < LOOSE_BELOW_BYTES
        git.run(*(("unpack-objects", "-q") if small else ("index-pack", "--stdin")), stdin=content)


def copy(source: Git, target: Git, objects: list[str]) -> None:
    """Between two repositories of one machine, at any size."""
    if len(objects) > 100:
        source.run(
            "pack-objects", "-q", f"{target.env['GIT_DIR']}/objects/pack/pack", stdin="\n".join(objects).encode()
        )
    else:
        unpack(target, source.run("pack-objects", "-q", "--stdout", stdin="\n".join(objects).encode()))
