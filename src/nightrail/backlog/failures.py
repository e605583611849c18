"""Why a round failed, as its item's next attempt is told."""

from nightrail.backlog.rounds import RoundResult
from nightrail.core.digest import clip

MOST_CHARS = 10_000
SPENT = ("cost", "tokens", "wall")


def describe(result: RoundResult) -> str:
    """The first line is the whole cause in short. The rest is the evidence."""
    ended = result.ended
    if ended.abort_code:
        paths = f": {', '.join(ended.paths)}" if ended.paths else ""
        return clip(f"gate abort: {ended.reason} (code {ended.abort_code}){paths}", MOST_CHARS)
    first = ended.failures[0] if ended.failures else None
    if first is None or ended.cause in SPENT:
        headline = ended.reason
    else:
        label = f" ({result.labels[first.source]})" if first.source in result.labels else ""
        headline = f"{first.source}{label}: {', '.join(first.paths) or first.text.partition(chr(10))[0]}"
    reports = (f"[{failure.source}] {failure.text}" for failure in ended.failures)
    return "\n".join([f"gate red: {headline[:300]}", clip("\n".join(reports), MOST_CHARS)]).strip()


def likeness(result: RoundResult) -> str:
    """Equal for rounds that failed in the same way."""
    ended = result.ended
    failures = [(each.source, each.signature) for each in ended.failures]
    return repr((ended.abort_code and ended.reason, ended.paths, failures or ended.cause))
