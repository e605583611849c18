"""The message of a landed commit. Its trailers are the runner's word, so no item or agent may forge one."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from nightrail.core.base_tests import WORDS
from nightrail.core.digest import ESCAPES, clip
from nightrail.core.events import CheckResult, Finding
from nightrail.core.verdict import Verdict

SUBJECT_CHARS, EVIDENCE_CHARS, BODY_CHARS = 72, 200, 4000
_TRAILER = re.compile(r"(?i)(checks|tests|proof|exempt|nightrail-\w+|[\w-]+-by)\s*:|#")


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
        *(f"Exempt: {_line(path, 4096)} (granted by {_line(actor, 200)})" for path, actor in sorted(exempt.items())),
        *([f"Nightrail-Item: {item}"] if item else []),
        *(
            f"Co-Authored-By: {_line(re.sub('[<>]', '', author), 100)} <noreply@nightrail.invalid>"
            for author in evidence.authors
        ),
    ]
    paragraphs = [[f'"{subject}"' if _TRAILER.match(subject) else subject], quoted, trailers]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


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
    return f"proven{score}" + (f' — "{_line(verdict.evidence, EVIDENCE_CHARS)}"' if verdict.evidence else "")


def _visible(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in ESCAPES.sub("", text))


def _line(text: str, most: int) -> str:
    line = _visible(text).strip()
    return line if len(line) <= most else f"{line[: most - 1]}…"
