"""What a provider's error means, where a tool passes it on as text alone. Never for an agent's own words."""

import re

from nightrail.core.errors import FaultKind

_KINDS: dict[FaultKind, str] = {
    "auth": r"api[ _-]?key (is )?(not valid|missing|expired)|(invalid|incorrect)[ _](x-)?api[ _-]?key|unauthorized"
    r"|unauthenticated|authentication (is )?(required|failed)|not (logged|signed) in|(log|sign) in again",
    "usage_limit": r"usage limit|(daily|individual|weekly) quota|quota will reset|TerminalQuotaError|UsageLimitError",
    "rate_limit": r"rate[ _-]?limit|too many requests|resource[ _](has been )?exhausted|RetryableQuotaError",
    "config": r"ModelNotFound|(unknown|invalid) model|\bmodel\b.{0,80}(not found|not supported|does not exist)",
}
_STATUS = r"\b(?:status|code|http)\W{1,3}(\d{3})\b"


def status_kind(status: object) -> FaultKind:
    """What an HTTP status from the provider means."""
    if status in (401, 402, 403):
        return "auth"
    if status == 429:
        return "rate_limit"
    return "config" if status == 404 else "transient"


def error_kind(text: str, status: object = None) -> FaultKind:
    """The words come first: a 429 may be a spent plan, and Google refuses a key with a 400."""
    for kind, pattern in _KINDS.items():
        if re.search(pattern, text, re.IGNORECASE):
            return kind
    named = re.search(_STATUS, text, re.IGNORECASE)
    return status_kind(status or (named and int(named[1])))
