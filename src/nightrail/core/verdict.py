"""Reading a verdict out of a review, and an outcome out of a writer's reply."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from nightrail.core.digest import ESCAPES
from nightrail.core.errors import Fault
from nightrail.core.loop import DEFAULT_THRESHOLD

Status = Literal["pass", "fail", "error"]


class Verdict(Struct, frozen=True, omit_defaults=True):
    status: Status
    evidence: str = ""
    score: float | None = None
    gaps: tuple[str, ...] = ()
    fault: Fault | None = None  # why the status is `error`

    @classmethod
    def error(cls, fault: Fault) -> "Verdict":
        return cls("error", fault.message, fault=fault)


# A pass must be in the form that was asked for. What speaks against one counts in looser forms too.
_LABEL = re.compile(r"[-*_#\s]*(verdict|score|evidence|gaps)[*_\s]*:[*_\s]*(.*)", re.IGNORECASE | re.ASCII)
_LOOSE_LABEL = re.compile(
    r"""[^a-z>"']*+(?:(?:final|overall|revised|updated|corrected|actual|my)[*_ ]++)?(verdict|score)"""
    r"(?:[*_` ]*+(?:\([^)]{0,20}\)[*_ ]*+)?[-:=|\u2013\u2014\uff1a]| is\b)[*_`\s]*+(.*)",
    re.IGNORECASE | re.ASCII,
)
_ABOUT_CODE = re.compile(r"[`=]|(?<!\w )score is", re.IGNORECASE)  # the work may have a variable of that name
_FENCE = re.compile(r"(\s*+)((?:[-*+]|[0-9]{1,9}[.)]) ++)?(`{3,}|~{3,})(.*)", re.ASCII)
_INDENTED_CODE = re.compile(r"(?: {4}| *\t)\s*+(?![-*] )")
_END_OF_THOUGHT = re.compile(r"\s*</think", re.ASCII)
_WORD = re.compile(r"[`\s]*(pass|fail|stall|error)(?:ed)?\b(.*)", re.IGNORECASE)
_OBJECTION = re.compile(r"[^\w\"']*+(?:fail|stall|reject)(?:s|ed)?\b", re.IGNORECASE)
_UNDER_A_HEADING = re.compile(
    r"^[#*_ ]*+(?:\w++ )?verdict[*_: ]*+\n[^\w\"'>]{0,20}+(?:fail|stall|reject)(?:s|ed)?\b(?! ++[a-z])",
    re.IGNORECASE | re.MULTILINE,
)
_TEMPLATE = re.compile(
    r"<(?!fail>|[\s=]*+[\d.][^>]*+$)|\W*+(pass|fail)(\W++or\b|[^\w/|]*+[/|])\W*+(pass|fail)\b", re.IGNORECASE
)
_HEDGE = re.compile(
    r"""\s*\?|.*\bfail\b|\W*+(?:failed|no|not|false)\W*+$
    |\W*+(?:(?:but|only)\W++){0,2}
        (?:or|if|unless|when|once|provided|assuming|pending|conditional(?:ly)?|subject\ to)\b
    |[*_`]*+[ ]++(?!(?:with|and|as|because|since|all|score|evidence)\b)[a-z]  # the first word of a sentence""",
    re.IGNORECASE | re.VERBOSE,
)
_SCORE_IN_LINE = re.compile(r"\bscore[*_\s]*+[:=][*_\s]*+(.*)", re.IGNORECASE)
_SCORE = re.compile(
    r"[`\s]*+(\d{0,9}[.,]?\d{1,20}(?:e-?\d{1,2})?)(?!\d)[*_`\s(]*+"
    r"(?:(%|percent)|(?:/|out of|of)\s*+(\d{1,9}\.?\d{0,9}))?",
    re.IGNORECASE,
)


def parse_verdict(reply: str, threshold: float | None = None) -> Verdict:
    """The reply's own verdict. Anything short of one clear answer is an `unclear` error."""
    verdict = _read(reply, threshold)
    if verdict.status != "pass":
        return verdict
    # No pass is read after a bare CR, behind colours or under a heading. What takes one back is.
    plain = ESCAPES.sub("", "\n".join(reply.splitlines()))
    doubt = _read(_UNDER_A_HEADING.sub("VERDICT: fail", plain), threshold)
    return verdict if doubt.status == "pass" else doubt


def _read(reply: str, threshold: float | None) -> Verdict:
    lowest = DEFAULT_THRESHOLD if threshold is None else threshold
    labels = _own_labels(reply, lowest)
    words = [_WORD.match(value) for value in labels["verdict"]]
    stated = {word[1].lower() == "pass" for word in words if word}
    if True in stated and (len(stated) > 1 or not all(words)):
        return _unclear("the reply has conflicting or hedged verdicts")
    if not stated:
        return _unclear("the reply has no VERDICT line of its own")
    scores = [_score(value) for value in labels["score"] if re.search(r"\d", value)]
    score = min((value for value in scores if value is not None), default=None)
    evidence = " ".join(labels["evidence"])
    if False in stated:
        return Verdict("fail", evidence, score)
    if None in scores or (score is None and threshold is not None):
        return _unclear("the reply has no SCORE between 0 and 1")
    if score is not None and score < lowest:
        return Verdict("fail", f"score {score:g} is under the threshold of {lowest:g}. {evidence}".strip(), score)
    gaps = (gap.strip() for value in labels["gaps"] for gap in value.split(";"))
    return Verdict("pass", evidence, score, tuple(gap for gap in gaps if gap and not re.match(r"(?i)none\b", gap)))


def _own_labels(reply: str, lowest: float) -> dict[str, list[str]]:
    """Labelled lines that the reviewer wrote itself: not quoted, not in a code block, and not a mere thought."""
    labels: dict[str, list[str]] = {"verdict": [], "score": [], "evidence": [], "gaps": []}
    passes: list[str] = []
    loose_scores: list[str] = []  # before a proper SCORE line, these are only talk
    for line, fenced in _lines(reply):
        if _END_OF_THOUGHT.match(line):
            passes.clear()
        label = _LABEL.match(line) or (None if fenced else _LOOSE_LABEL.match(line))
        if not label:
            continue
        name, value = label[1].lower(), label[2].strip().rstrip("*_").strip()
        if _TEMPLATE.match(value):
            continue
        if fenced or label.re is _LOOSE_LABEL:
            # A code block may be the reviewer's way to set off its answer, so a fail in one still counts against.
            if name == "verdict" and _OBJECTION.match(value):
                labels[name].append("fail")
            elif name == "score" and not (fenced or _ABOUT_CODE.search(line, 0, label.start(2))):
                loose_scores += [value] if (score := _score(value)) is not None and score < lowest else []
        elif name == "verdict" and (word := _WORD.match(value)) and word[1].lower() == "pass":
            if _HEDGE.match(word[2]):
                labels[name].append("unclear")
            if not _INDENTED_CODE.match(line):
                passes.append(value)
            labels["score"] += _SCORE_IN_LINE.findall(value)
        else:
            labels[name].append(value)
            if name == "score" and _score(value) is not None:
                loose_scores.clear()
    labels["verdict"] += passes
    labels["score"] += loose_scores
    return labels


def _lines(reply: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is in a fenced block."""
    lines = reply.strip().split("\n")
    if _FENCE.match(lines[0]) and _FENCE.match(lines[-1]) and not any(map(_FENCE.match, lines[1:-1])):
        lines = lines[1:-1]  # a reply that is one code block quotes nothing
    fence, margin = "", 0
    for line in lines:
        if not (mark := _FENCE.match(line)):
            yield line, bool(fence)
        elif not fence:
            fence, margin = "" if "`" in mark[4] else mark[3], mark.start(3)
        elif mark[3].startswith(fence) and not (mark[2] or mark[4].strip()) and mark.start(3) < margin + 4:
            fence = ""
    if fence:  # it may hide the rest of the answer
        yield "VERDICT: unclear", False


def _score(text: str) -> float | None:
    match = _SCORE.match(text)
    if not match:
        return None
    scale = 100 if match[2] else float(match[3] or 1)
    value = float(match[1].replace(",", "."))
    return value / scale if scale and value <= scale else None


def _unclear(message: str) -> Verdict:
    return Verdict.error(Fault("unclear", message))


class Blocked(Struct, frozen=True, tag_field="outcome", tag="blocked"):
    path: str = ""
    reason: str = ""


class Question(Struct, frozen=True, tag_field="outcome", tag="question"):
    question: str


_MOST_BRACES = 50


def parse_outcome(reply: str) -> Blocked | Question | None:
    """The JSON object with which a writer's reply ends, if it is an outcome."""
    text = reply.rstrip().rstrip("`").rstrip()
    if not text.endswith("}") or '"outcome"' not in text:
        return None
    start = len(text)
    for _ in range(_MOST_BRACES):
        start = text.rfind("{", 0, start)
        if start < 0:
            break
        try:
            outcome: Blocked | Question = msgspec.json.decode(text[start:], type=Blocked | Question)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        return outcome
    return None
