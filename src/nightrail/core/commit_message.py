"""The message of a landed commit. Its trailers are the runner's word, so no item or agent may forge one."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from nightrail.core.base_tests import WORDS
from nightrail.core.digest import ESCAPES, clip
from nightrail.core.events import CheckResult, Finding
from nightrail.core.verdict import Verdict

SUBJECT_CHARS, EVIDENCE_CHARS, BODY_CHARS = 72, 200, 4000
_TRAILER = re.compile(r"(?i)(checks|tests|proof|exempt|nightrail-\w+|[\w-]+-by)\s*:|#")
_CLOSING = re.compile(
    r"(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b[^\w#]*+)"
    r"(?=(?:[\w.-]{1,100}/[\w.-]{1,100})?#[0-9]|gh-[0-9]|https?://\S{1,300}/(?:issues|pull)/[0-9])"
)


class Evidence(Struct, frozen=True):
    """Why a tree is trusted."""

    checks: tuple[CheckResult, ...] = ()
    tests: Finding | None = None
    proof: Verdict | None = None
    authors: tuple[str, ...] = ()


def commit_message(text: str, evidence: Evidence, exempt: Mapping[str, str], item: str | None) -> str:
    """`exempt` gives who granted each railed path."""
    title, *rest = text.strip().splitlines() or [""]
    subject = _line(title, SUBJECT_CHARS)
    body = [title, *rest] if subject.endswith("…") else rest
    quoted = [f"> {_visible(line)}".rstrip() for line in clip("\n".join(body).strip(), BODY_CHARS).splitlines()]
    trailers = [
        f"Checks: {_checks(evidence.checks)}",
        *([f"Tests:  {WORDS[evidence.tests]}"] if evidence.tests else []),
        f"Proof:  {_proof(evidence.proof)}",
        *(f"Exempt: {_quoted(path)} (granted by {_line(actor, 200)})" for path, actor in sorted(exempt.items())),
        *([f"Nightrail-Item: {item}"] if item else []),
        *(
            f"Co-Authored-By: {_line(re.sub('[<>]', '', author), 100)} <noreply@nightrail.invalid>"
            for author in evidence.authors
        ),
    ]
    paragraphs = [[f'"{subject}"' if _TRAILER.match(subject) else subject], quoted, trailers]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _quoted(path: str) -> str:
    """As JSON, where the bare path would read as another."""
    return path if path == _visible(path).strip() and not path.startswith('"') else json.dumps(path)


def unquoted(path: str) -> str:
    with suppress(ValueError):
        return str(json.loads(path)) if path.startswith('"') else path
    return path


def closing_nothing(text: str) -> str:
    """Once merged, a commit that says "fixes #7" closes that issue. One that says "fixes issue #7" does not."""
    return _CLOSING.sub(r"\1issue ", ESCAPES.sub("", text))


def _checks(checks: Sequence[CheckResult]) -> str:
    def outcome(check: CheckResult) -> str:
        seconds = check.duration_ms / 1000
        took = f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
        words = {"pass": f"ok {took}", "excused": "skipped (no match)", "skipped": "skipped"}
        return words.get(check.status, "failed (outvoted)")

    return " · ".join(f"{_line(check.name, 100)} {outcome(check)}" for check in checks) or "none"


def _proof(verdict: Verdict | None) -> str:
    if verdict is None:
        return "unproven"
    score = "" if verdict.score is None else f" ({verdict.score:.2f})"
    return f"proven{score}" + (
        f' — "{_line(closing_nothing(verdict.evidence), EVIDENCE_CHARS)}"' if verdict.evidence else ""
    )


def _visible(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in ESCAPES.sub("", text))


def _line(text: str, most: int) -> str:
    line = _visible(text).strip()
    return line if len(line) <= most else f"{line[: most - 1]}…"
