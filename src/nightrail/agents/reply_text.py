"""A reply of any length in bounded memory, cut so that no verdict gets better."""

import re

LIMIT = 256_000  # bytes
_END = 90_000  # kept from the head, and from the tail
_MIDDLE = 60_000
_LINE = 16_000

# More than every line that `core.verdict` weighs: verdicts, scores, and the fences that make them quotes.
_TELLING = rb"[^\nA-Za-z`~]*+(?:```|~~~|think)|[^\nA-Za-z]*+(?:[A-Za-z]{2,9}[^\nA-Za-z]++)?(?:(?i:verdict|score)%s)"
_TELLING_LINES = re.compile(rb"\n((?:%s).*)" % (_TELLING % b""))
_MAY_BE_TELLING = re.compile(_TELLING % b"|.{0,9}$")
_CUT = b"[... cut: the reply is too long ...]\n"
_DOUBT = b"VERDICT: unknown, as lines that bear on it were cut from this reply\n"


def printable(text: str) -> str:
    """Text that a file, a JSON encoder and an argv all take: no NUL and no lone surrogate."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def bounded(text: str) -> str:
    reply = ReplyText()
    reply.add(text)
    return reply.text()


class ReplyText:
    """Keeps all of a short text. Of a long one: its first and last lines, and the telling ones between."""

    def __init__(self) -> None:
        self._whole: bytearray | None = bytearray()
        self._head = b""
        self._middle = b""
        self._tail = b""
        self._line = b""
        self._skipped = False
        self._doubt = False

    def add(self, text: str) -> None:
        data = printable(text).encode()
        if self._whole is not None:
            self._whole += data
            if len(self._whole) <= LIMIT:
                return
            data, self._whole = bytes(self._whole), None
        for start in range(0, len(data), _LINE):
            lines, newline, self._line = (self._line + data[start : start + _LINE]).rpartition(b"\n")
            if len(self._line) > _LINE:
                self._shorten_line()
            self._add_lines(lines + newline)

    def text(self) -> str:
        if self._whole is not None:
            return self._whole.decode()
        # Parts are joined at line ends, so that no mention of a verdict comes to begin a line.
        middle = _CUT + self._middle + _CUT * bool(self._middle)
        data = _DOUBT * self._doubt + self._head + middle * self._skipped + self._tail + self._line
        return data.decode(errors="ignore")  # a shortened line may hold half a character

    def _shorten_line(self) -> None:
        start, end = self._line[: _LINE // 2], self._line[-_LINE // 4 :]
        self._doubt |= bool(_MAY_BE_TELLING.match(start))
        self._line = start + b" [... cut ...] " + end

    def _add_lines(self, lines: bytes) -> None:
        if not self._tail and len(self._head) + len(lines) <= _END:
            self._head += lines
            return
        self._tail += lines
        if (excess := len(self._tail) - _END) > 0:
            cut = self._tail.index(b"\n", excess) + 1
            self._skip(self._tail[:cut])
            self._tail = self._tail[cut:]

    def _skip(self, lines: bytes) -> None:
        self._skipped = True
        if self._doubt:
            return
        telling = b"".join(line + b"\n" for line in _TELLING_LINES.findall(b"\n" + lines))
        self._doubt = len(self._middle) + len(telling) > _MIDDLE
        if not self._doubt:
            self._middle += telling
