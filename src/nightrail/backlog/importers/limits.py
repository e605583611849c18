"""How large a backlog file may be."""

from nightrail.config.findings import unreadable

MOST_BYTES = 32_000_000
MOST_LINES = 1_000_000
MOST_ENTRIES = 100_000
MOST_JSON_MARKS = 4_000_000  # commas and opening brackets: each may become an object in memory
MOST_NAME_CHARS = 1000  # of the project and branch of a prd.json, which go into the key of every story
MOST_CHARS_IN_ALL = 2 * MOST_BYTES  # a plan's introduction is repeated in each of its tasks


def within(count: int, most: int, unit: str) -> None:
    if count > most:
        raise unreadable(f"holds more than {most:,} {unit}. Split it, and import each part.")
