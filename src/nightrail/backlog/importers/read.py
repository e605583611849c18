"""From a path to drafts: read the text, tell its format, and name the file in any error."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path

from nightrail.backlog.importers import beads, checklist, github, looprail, markdown, plan, prd
from nightrail.backlog.importers.limits import MOST_BYTES, MOST_CHARS_IN_ALL, MOST_LINES, within
from nightrail.backlog.importers.records import is_json, records_in, tidied
from nightrail.config.findings import quoted, unreadable
from nightrail.config.load import findings_in, require_text
from nightrail.core.items import MOST_TEXT_CHARS, Draft, title_of

STDIN = Path("-")
NO_ITEMS = (
    'no items found. Looked for Markdown "- [ ]" boxes or "### Task 1:" headings, the "userStories" of a prd.json, '
    'open issues in a beads export, the "queue" list of looprail, and the output of '
    "`gh issue list --json number,title,body`."
)


def read_drafts(path: Path, root: Path) -> list[Draft]:
    """The items of a backlog file, in its order. The path `-` is standard input."""
    with findings_in(Path("standard input") if path == STDIN else path):
        with suppress(MemoryError):
            return _collected(_drafts(_text(path), path.suffix.lower(), root))
        raise unreadable("there is not enough memory to read this. Split it, and import each part.")


def _text(path: Path) -> str:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise unreadable(f"cannot be read: {error.strerror}. Give the path of a backlog file.") from None
    within(len(data), MOST_BYTES, "bytes")
    text = tidied(require_text(data))
    within(text.count("\n"), MOST_LINES, "lines")
    return text


def _drafts(text: str, suffix: str, root: Path) -> Iterable[Draft]:
    if is_json(text):
        return _json_drafts(text, root)
    if looprail.is_queue(text):
        return looprail.drafts(text, root)
    lines = markdown.lines_of(text)
    if plan.is_plan(lines):
        return plan.drafts(lines)
    if any(line.kind == "box" for line in lines):
        return checklist.drafts(lines)
    # The content tells nothing, so the name picks the reader that can best say what is wrong.
    if text.strip() and suffix in (".yaml", ".yml"):
        return looprail.drafts(text, root)
    return _json_drafts(text, root) if suffix in (".json", ".jsonl") else ()


def _json_drafts(text: str, root: Path) -> Iterable[Draft]:
    records = records_in(text)
    names = {name for record in records for name in record.fields}
    if "userStories" in names:
        return prd.drafts(records)
    if "queue" in names:
        return looprail.drafts(text, root)
    if "number" in names:
        return github.drafts(records)
    # Stories cut out of a prd.json have ids too, and as beads they would lose their criteria and order.
    if "id" in names and names & prd.STORY_ONLY_FIELDS:
        raise unreadable('these look like the stories of a prd.json. Put them in {"userStories": [...]}.')
    return beads.drafts(records) if "id" in names else ()


def _collected(drafts: Iterable[Draft]) -> list[Draft]:
    collected = []
    size = 0
    for draft in drafts:
        if len(draft.text) > MOST_TEXT_CHARS:
            raise unreadable(
                f"the item {quoted(title_of(draft.text))} is over {MOST_TEXT_CHARS:,} characters. "
                "Move the detail to a file that it names."
            )
        size += len(draft.text)
        within(size, MOST_CHARS_IN_ALL, "characters of item text")
        collected.append(draft)
    if not collected:
        raise unreadable(NO_ITEMS)
    return collected
