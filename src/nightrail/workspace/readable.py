"""A diff for someone who judges the work. One NUL byte makes git call a script binary, and show none of it."""

from collections.abc import Iterator

from nightrail.workspace.store import Store

BINARY = b"\nBinary files "
SNIFFED_BYTES, MOST_SNIFFED_FILES = 8000, 200


def readable_diff(store: Store, old: str, new: str) -> Iterator[bytes]:
    """git's patch, and then the text of those "binary" files that are mostly text."""
    has_binary, tail = False, b""
    for piece in store.diff(old, new):
        has_binary, tail = has_binary or BINARY in tail + piece, piece[-len(BINARY) :]
        yield piece
    if has_binary and (paths := list(_disguised(store, old, new))):
        yield from (piece.replace(b"\0", rb"\0") for piece in store.diff(old, new, "-p", "--text", paths=paths))


def _disguised(store: Store, old: str, new: str) -> Iterator[str]:
    counts = store.git.run("diff-tree", "-r", "-z", "--numstat", "--diff-filter=d", old, new).split(b"\0")
    binary = [line[4:].decode(errors="surrogateescape") for line in counts if line.startswith(b"-\t-\t")]
    for path in binary[:MOST_SNIFFED_FILES]:
        with store.git.start("cat-file", "blob", f"{new}:{path}") as process:
            assert process.stdout
            head = process.stdout.read(SNIFFED_BYTES).decode(errors="replace")
        odd = sum(letter == "\ufffd" or not (letter.isprintable() or letter.isspace()) for letter in head)
        if odd <= max(2, len(head) / 10):
            yield path
