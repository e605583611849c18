"""A check's output, cut down to feedback and to a signature by which to know the same failure again."""

import heapq
import re
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

FEEDBACK_CHARS = 8000
HEAD_LINES, TAIL_CHARS, LINE_CHARS = 5, 2000, 400
BEFORE, AFTER = 2, 6  # lines kept around a line that looks like a failure
FLOOD = 500  # so many like lines are noise, even if each says ERROR
MOST_SHAPES, MOST_SUSPECTS = 50_000, 60

ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?)|[\x00-\x08\x0b-\x1f\x7f]")
# These are compiled as they are needed, which a green run is spared.
VOLATILE = r"""(?x)\b\d{4}-\d\d-\d\d[T\ _]?[\d:.,_+Z-]* | \b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?  # dates and times
    | \b\d+(?:[.,]\d+)?\ ?(?:[nµum]?s|m|secs?|(?:milli)?seconds?|min(?:ute)?s?)(?![a-zA-Z_])   # timings
    | \b(?i:duration(?:_ms)?|elapsed|took|time|seed|pid|process|port|thread|goroutine|node)\W{1,3}\d[\d.]*
    | \b0x[0-9a-fA-F]{4,} | \b[0-9a-f]{8}-[0-9a-f-]{27} | (?:localhost|127\.0\.0\.1|\[::1?\]):\d+ | \b1\d{9,18}\b
    | (?:/private)?(?:/tmp|/var/tmp|/var/folders/\w+/\w+/T)/(?:pytest-of-[^/]+/)?[^/\s'":]+ | \btmp[\w.-]{6,}
    | \[\ *\d+%\] | \[gw\d+\]"""
ALARM = r"FAIL|ERROR|Error\b|Exception\b|Traceback|panic|not ok|^E  |[✕✗✘●]|\berror(?:\[\w+\])?:|\berror TS"
DOUBT = r"(?i)\b(?:fail(?:s|ed|ure)?|errors?|fatal|expected|wanted|assert\w*|mismatch)\b"
DIGITS = str.maketrans("", "", "0123456789")
FAILED_TEST = r"""(?x)^(?:FAILED|FAIL):?\ +([^\s\[(]+)            # pytest, unittest, jest's files
    | ^ERROR:?\ +([^\s\[(]*(?:test|::)[^\s\[(]*)
    | ^\s*---\ FAIL:\ ([^\s/]+)                     # go
    | ^test\ (\S+)\ \.\.\.\ FAILED                  # cargo
    | ^\s*not\ ok\ \d+\ (?:-\ )?([^\#]+)            # TAP
    | ^\s*[✕✗✘✖×]\ (.+?)(?:\ \([\d.]+\ ?m?s\))?$    # jest, vitest, node
    | ^\s*●\ (.+\ ›\ .+)$
    | ^rspec\ \S+\ \#\ (.+)
    | ^(?:\[ERROR\]\ +)?(\S+)\ .*<<<\ (?:FAILURE|ERROR)   # surefire
    | ^(\S+\ >\ .+)\ FAILED$                        # gradle"""  # noqa: RUF001


class Digest(NamedTuple):
    text: str
    whole: bool


def signature(lines: Iterable[str]) -> str:
    """The same for outputs that differ only in order, timings, addresses and temporary names."""
    volatile = re.compile(VOLATILE)
    return f"{sum(zlib.crc32(volatile.sub('', line).strip().encode(errors='replace')) for line in lines):x}"


def excerpt(read: Callable[[], Iterable[str]], *, failed: bool = True) -> Digest:
    """The start and end of the output and, from between, what looks most like a failure. Reads it three times."""
    shapes: Counter[int] = Counter()
    tail: deque[tuple[int, str]] = deque(maxlen=FEEDBACK_CHARS)
    size = 0
    for number, line in enumerate(read()):
        size += len(line) + 1
        tail.append((number, line if size <= FEEDBACK_CHARS else _shorten(line)))
        shape = hash(line.translate(DIGITS))
        if shape in shapes or len(shapes) < MOST_SHAPES:
            shapes[shape] += 1
    if size <= FEEDBACK_CHARS:
        return Digest("\n".join(line for _, line in tail).strip(), whole=True)

    alarm, doubt = re.compile(ALARM), re.compile(DOUBT)

    def suspicion(line: str) -> float:
        # In a flood of like lines the odd one out is the news, whatever its words.
        rarity = 1 / (shapes[hash(line.translate(DIGITS))] or 1)
        if alarm.search(line):
            return 4 * (1 + rarity) if rarity > 1 / FLOOD else 0.5
        return rarity * (3 if doubt.search(line) else 1)

    scores = ((suspicion(line), -number) for number, line in enumerate(read() if failed else ()))
    suspects = heapq.nlargest(MOST_SUSPECTS, scores)
    around = [near for _, at in suspects for near in (-at, *range(-at + 1, -at + AFTER + 1), *range(-at - BEFORE, -at))]
    wanted = dict.fromkeys([*(-at for _, at in suspects[:5]), *range(HEAD_LINES), *around])
    lines = {number: _shorten(line) for number, line in enumerate(islice(read(), max(wanted) + 1)) if number in wanted}
    kept = _fill(((number, _shorten(line)) for number, line in reversed(tail)), TAIL_CHARS)
    kept |= _fill(((number, lines[number]) for number in wanted if number in lines), FEEDBACK_CHARS - TAIL_CHARS)
    parts = [("" if number - 1 in kept or not number else "[...]\n") + kept[number] for number in sorted(kept)]
    return Digest("\n".join(parts), whole=False)


def failed_tests(lines: Iterable[str], most: int = 50) -> list[str]:
    """The names of failing tests, and nothing that they printed or compared."""
    names: dict[str, None] = {}
    for line in lines:
        if len(names) < most and (match := re.match(FAILED_TEST, line[:LINE_CHARS])):
            names[match[match.lastindex or 0].strip()[:200]] = None
    return list(names)


def _shorten(line: str) -> str:
    if len(line) <= LINE_CHARS:
        return line
    alarm = re.search(ALARM, line) or re.search(DOUBT, line)
    start = max(0, alarm.start() - LINE_CHARS // 4) if alarm else 0
    return f"{'[...]' if start else ''}{line[start : start + LINE_CHARS]}[...]"


def _fill(lines: Iterable[tuple[int, str]], room: int) -> dict[int, str]:
    kept = {}
    for number, line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept[number] = line
    return kept


def clip(text: str, most: int) -> str:
    """The text, with its middle cut out if it is longer than `most`."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[... {len(text) - most} characters left out ...]\n{text[-(most // 2) :]}"
