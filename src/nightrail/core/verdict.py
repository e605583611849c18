"""Reading a verdict out of a review, and an outcome out of a writer's reply."""

import re
from typing import Literal

import msgspec
from msgspec import Struct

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


_LABEL = re.compile(r"[-*_#\s]*(verdict|score|evidence|gaps)[*_\s]*:[*_\s]*(.*)", re.IGNORECASE | re.ASCII)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_WORD = re.compile(r"[`\s]*(pass|fail|stall|error)(?:ed)?\b(.*)", re.IGNORECASE)
_TEMPLATE = re.compile(r"<|\W*(pass|fail)\W*(or|[/|])\W*(pass|fail)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\s*\?|.*\bfail\b|\W*(or|if|only if|unless|when|once|provided|assuming)\b", re.IGNORECASE)
_SCORE = re.compile(r"[`\s]*(\d*[.,]?\d+)\s*(?:(%)|(?:/|out of)\s*(\d+\.?\d*))?", re.IGNORECASE)


def parse_verdict(reply: str, threshold: float | None = None) -> Verdict:
    """The reply's own verdict. Anything short of one clear answer is an `unclear` error."""
    labels = _own_labels(reply)
    words = [_WORD.match(value) for value in labels["verdict"]]
    stated = {word[1].lower() == "pass" for word in words if word}
    if True in stated and (len(stated) > 1 or not all(word and not _HEDGE.match(word[2]) for word in words)):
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
    lowest = DEFAULT_THRESHOLD if threshold is None else threshold
    if score is not None and score < lowest:
        return Verdict("fail", f"score {score:g} is under the threshold of {lowest:g}. {evidence}".strip(), score)
    gaps = (gap.strip() for value in labels["gaps"] for gap in value.split(";"))
    return Verdict("pass", evidence, score, tuple(gap for gap in gaps if gap and not re.match(r"(?i)none\b", gap)))


def _own_labels(reply: str) -> dict[str, list[str]]:
    """Labelled lines that the reviewer wrote itself: not quoted, and not in a code block."""
    labels: dict[str, list[str]] = {"verdict": [], "score": [], "evidence": [], "gaps": []}
    lines = reply.strip().split("\n")
    if _FENCE.match(lines[0]) and _FENCE.match(lines[-1]) and not any(map(_FENCE.match, lines[1:-1])):
        lines = lines[1:-1]  # a reply that is one code block quotes nothing
    fence = ""
    for line in lines:
        if mark := _FENCE.match(line):
            if not fence and "`" not in mark[2]:
                fence = mark[1]
            elif mark[1].startswith(fence) and not mark[2].strip():
                fence = ""
        elif label := _LABEL.match(line):
            name, value = label[1].lower(), label[2].strip().rstrip("*_").strip()
            # A code block may be the reviewer's way to set off its answer, so a fail in one still counts against.
            if not _TEMPLATE.match(value) and (not fence or (name == "verdict" and value.lower() == "fail")):
                labels[name].append(value)
    return labels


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
        except (msgspec.DecodeError, RecursionError):
            continue
        return outcome
    return None
