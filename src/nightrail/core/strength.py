"""`no_weaker_tests`: whether the changed tests, taken together, assert less or skip more."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from nightrail.core.change import Change, Read, read_text
from nightrail.core.frameworks import FRAMEWORKS, Framework
from nightrail.core.protect.aliases import spelled_out
from nightrail.core.protect.collection import Collection
from nightrail.core.protect.layout import is_sample, is_test
from nightrail.core.protect.liveness import LONGEST_STATEMENT, Block, live_code, outline, text_of, walk, without
from nightrail.core.protect.rust import inline_tests, unplugged
from nightrail.core.protect.rustdoc import doctests
from nightrail.core.source import closing, code, compact, language_of

_CONDITIONAL = re.compile(r"(?i:skip_?(?:if|unless))|importorskip|\bassume|abled(?:If|On|For|In)|\b(?:if|unless)\b")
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
    blocks: list[Block]
    excluded: int  # skips that are written as comments
    has_cases: bool  # it runs only if a runner finds it, unlike a file of helpers


def weakening(changes: Sequence[Change], *, before: Read, after: Read, commands: Sequence[str] = ()) -> dict[str, str]:
    """Nothing, unless assertions fell or skips rose in total; then each path that lost, with its figures.

    `commands` are the loop's checks: assertions may not leave the files that they collect either.
    """
    old, new = _suites(changes, before), _suites(changes, after)
    if not old and not new:
        return {}
    # A function that is not a test runs only if something calls it. Those that were helpers before are taken on trust.
    helpers = {block.defines for suite in old.values() for block in walk(suite.blocks) if not block.is_test}
    mentions = Counter(word for suite in new.values() for word in re.findall(r"\w+", suite.source))
    mentions.subtract(block.defines for suite in new.values() for block in walk(suite.blocks) if block.defines)
    had = {path: _assertions(suite, lambda _: True) for path, suite in old.items()}

    def assertions(suites: dict[str, _Suite]) -> dict[str, int]:
        return {path: _assertions(s, lambda name: name in helpers or mentions[name] > 0) for path, s in suites.items()}

    has = assertions(new)
    collection = Collection(commands, before, [change.path for change in changes])
    ran, runs = (
        {path: count for path, count in counts.items() if not suites[path].has_cases or collection.includes(path)}
        for counts, suites in ((had, old), (has, new))
    )
    fell = _worse("assertions fell", -1, had, has) or _worse("assertions that the checks run fell", -1, ran, runs)
    if rose := _worse("skips rose", 1, _skips(old), _skips(new)):
        # A new test that needs some platform weakens nothing, provided that the rest would pass without it.
        known = {block.defines for suite in old.values() for block in walk(suite.blocks)}
        rest = {path: _without_new_conditional_tests(suite, known) for path, suite in new.items()}
        if sum(assertions(rest).values()) >= sum(had.values()) and not _worse("", 1, _skips(old), _skips(rest)):
            rose = {}
    faults = (fell, rose, unplugged(changes, before, after))
    return {path: " and ".join(each[path] for each in faults if path in each) for found in faults for path in found}


def _worse(what: str, sign: int, then: dict[str, int], now: dict[str, int]) -> dict[str, str]:
    """If the total moved the way of `sign`, each path that did."""
    if sign * (sum(now.values()) - sum(then.values())) <= 0:
        return {}
    figures = {path: (then.get(path, 0), now.get(path, 0)) for path in then | now}
    return {path: f"{what} from {old} to {new}" for path, (old, new) in figures.items() if sign * (new - old) > 0}


def _suites(changes: Sequence[Change], read: Read) -> dict[str, _Suite]:
    suites = {}
    for change in changes:
        path, language = change.path, language_of(change.path)
        if not language or not (is_test(path) or language == "rust") or (is_sample(path) and language != "python"):
            continue
        text, framework = read_text(read, path), FRAMEWORKS[language]
        source = code(text, language).replace("\\\n", " ")
        if not is_test(path):
            source = "\n".join([*(item for _, item in inline_tests(source)), *(each.source for each in doctests(text))])
        elif language == "python":
            source = spelled_out(source)
        # A project may have its own naming rule, so a file that keeps its name keeps its standing.
        named = bool(re.search(framework.collected, posixpath.basename(path)))
        blocks = outline(source, framework, collected=named or change.kind == "modified")
        excluded, has_cases = len(re.findall(framework.exclusion, text)), bool(re.search(framework.case, source))
        suites[path] = _Suite(framework, source, blocks, excluded, named and has_cases)
    return suites


def _assertions(suite: _Suite, is_called: Callable[[str], bool]) -> int:
    source = live_code(suite.blocks, suite.framework, is_called)
    matches = re.finditer(suite.framework.assertion, source, re.MULTILINE)
    return len(re.findall(suite.framework.failure, source)) + sum(
        not _is_trivial(match[0], source[match.end() : match.end() + LONGEST_STATEMENT]) for match in matches
    )


def _is_trivial(verb: str, following: str) -> bool:
    position = 0
    while (mark := _STATEMENT_END.search(following, position)) and mark[0] in "([{":
        position = closing(following, mark.start())
    statement = following[: mark.start()] if mark else following
    claim = re.sub(r"^\(t,", "(", compact(statement))  # testify takes the test first
    takes_one = re.search(r"(?i)(?:assert!?|true|ok|expect|assertThat)\s*$", verb)
    return bool((takes_one and _BARE_TRUTH.match(claim)) or _OR_TRUE.search(statement) or _SAME_SIDES.match(claim))


def _skips(suites: dict[str, _Suite]) -> dict[str, int]:
    return {
        path: suite.excluded + len(re.findall(suite.framework.skip, text_of(suite.blocks), re.MULTILINE))
        for path, suite in suites.items()
    }


def _without_new_conditional_tests(suite: _Suite, known: set[str | None]) -> _Suite:
    skip = re.compile(suite.framework.skip, re.MULTILINE)

    def is_one(unit: list[Block]) -> bool:
        *annotations, test = unit
        if not test.is_test or test.defines in known or not skip.search(text_of(unit)):
            return False
        parts = [text_of([part]) for part in (*annotations, *test.body)]
        return all(_CONDITIONAL.search(part) for part in (test.text, *parts) if skip.search(part))

    return replace(suite, blocks=without(suite.blocks, is_one))
