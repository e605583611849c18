"""`no_weaker_tests`: whether the changed tests, taken together, assert less or skip more."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from nightrail.core.change import Change, Read, read_text
from nightrail.core.frameworks import FRAMEWORKS, Framework
from nightrail.core.protect.layout import is_sample, is_test
from nightrail.core.protect.rust import inline_tests
from nightrail.core.source import closing, code, compact, language_of

_LONGEST_STATEMENT = 400
_NEVER_ENTERED = re.compile(r"if ?\(? ?(?:[Ff]alse|0) ?\)? ?[:{]?$")
_STATEMENT_END = re.compile(r"[(\[{]|[;)\]}]|\n(?!\s*+\.)")
_TRUTH = r'(?:[Tt]rue|[1-9]\d*+|"\d++"|not[Ff]alse|![Ff]alse)'
_BARE_TRUTH = re.compile(rf"\(?{_TRUTH}\)?(?:,|$|\.(?:toBeTruthy|toBeDefined|isTrue)\(\)$)")
_OR_TRUE = re.compile(r"(?:\bor|\|\|) ?[Tt]rue\b")
_SAME_SIDES = re.compile(
    r"\(?(.{1,150}?)(?:,|={2,3}|\)\.(?:to(?:Be|Equal|StrictEqual|eq|\.equal)|isEqualTo)\()\1\)?(?:,|$)"
)


class _Suite(Struct, frozen=True):
    """The test code of one file in one tree."""

    framework: Framework
    source: str
    collected: bool  # the runner would pick up this file
    excluded: int  # skips that are written as comments


class _Line(Struct, frozen=True):
    text: str
    indent: int
    defines: str | None = None
    is_test: bool = False


def weakening(changes: Sequence[Change], *, before: Read, after: Read) -> dict[str, str]:
    """Nothing, unless assertions fell or skips rose in total; then each path that lost, with its figures."""
    old, new = _suites(changes, before), _suites(changes, after)
    # A function that is not a test runs only if something calls it. Those that were helpers before are taken on trust.
    helpers = {line.defines for suite in old.values() for line in _lines(suite) if not line.is_test}
    mentions = Counter(word for suite in new.values() for word in re.findall(r"\w+", suite.source))
    mentions.subtract(line.defines for suite in new.values() for line in _lines(suite) if line.defines)
    had = {path: _assertions(suite, lambda _: True) for path, suite in old.items()}
    has = {path: _assertions(suite, lambda name: name in helpers or mentions[name] > 0) for path, suite in new.items()}
    skipped, skips = ({path: _skips(suite) for path, suite in suites.items()} for suites in (old, new))

    losses: dict[str, list[str]] = {}
    for what, sign, then, now in (("assertions fell", -1, had, has), ("skips rose", 1, skipped, skips)):
        if sign * (sum(now.values()) - sum(then.values())) > 0:
            for path in then | now:
                if sign * (now.get(path, 0) - then.get(path, 0)) > 0:
                    losses.setdefault(path, []).append(f"{what} from {then.get(path, 0)} to {now.get(path, 0)}")
    return {path: " and ".join(figures) for path, figures in losses.items()}


def _suites(changes: Sequence[Change], read: Read) -> dict[str, _Suite]:
    suites = {}
    for change in changes:
        path, language = change.path, language_of(change.path)
        if not language or not (is_test(path) or language == "rust") or (is_sample(path) and language != "python"):
            continue
        text, framework = read_text(read, path), FRAMEWORKS[language]
        source = code(text, language).replace("\\\n", " ")
        if not is_test(path):
            source = "\n".join(item for _, item in inline_tests(source))
        # A project may have its own naming rule, so a file that keeps its name keeps its standing.
        collected = change.kind == "modified" or bool(re.search(framework.collected, posixpath.basename(path)))
        suites[path] = _Suite(framework, source, collected, len(re.findall(framework.exclusion, text)))
    return suites


def _lines(suite: _Suite) -> Iterator[_Line]:
    framework = suite.framework
    definition = re.compile(framework.definition)
    marked = False
    for text in map(str.rstrip, suite.source.split("\n")):
        if not (stripped := text.lstrip()):
            continue
        indent, head = len(text) - len(stripped), stripped[:_LONGEST_STATEMENT]
        marked = marked or bool(re.search(framework.marker, head))
        if match := definition.match(head):
            runs = marked or bool(re.search(framework.test, head))
            yield _Line(stripped, indent, match["name"].strip("`").split()[0], runs and (suite.collected or indent > 0))
            marked = False
        else:
            yield _Line(stripped, indent)


def _live_code(suite: _Suite, is_called: Callable[[str], bool]) -> str:
    """The source without the blocks that never run, which are told by their indentation."""
    live = []
    dead_below: int | None = None
    for line in _lines(suite):
        if dead_below is not None and (line.indent > dead_below or line.text.startswith((")", "{"))):
            continue
        dead_below = None
        if (line.defines and not line.is_test and not is_called(line.defines)) or _NEVER_ENTERED.match(line.text):
            dead_below = line.indent
        elif line.text.rstrip("; ") == "return":
            dead_below = line.indent - 1
        else:
            live.append(line.text)
    return "\n".join(live)


def _assertions(suite: _Suite, is_called: Callable[[str], bool]) -> int:
    source = _live_code(suite, is_called)
    matches = re.finditer(suite.framework.assertion, source, re.MULTILINE)
    return len(re.findall(suite.framework.failure, source)) + sum(
        not _is_trivial(match[0], source[match.end() : match.end() + _LONGEST_STATEMENT]) for match in matches
    )


def _is_trivial(verb: str, following: str) -> bool:
    position = 0
    while (mark := _STATEMENT_END.search(following, position)) and mark[0] in "([{":
        position = closing(following, mark.start())
    statement = following[: mark.start()] if mark else following
    claim = re.sub(r"^\(t,", "(", compact(statement))  # testify takes the test first
    takes_one = re.search(r"(?i)(?:assert!?|true|ok|expect|assertThat)\s*$", verb)
    return bool((takes_one and _BARE_TRUTH.match(claim)) or _OR_TRUE.search(statement) or _SAME_SIDES.match(claim))


def _skips(suite: _Suite) -> int:
    return suite.excluded + len(re.findall(suite.framework.skip, suite.source, re.MULTILINE))
