"""The issues that beads exports, one JSON object a line."""

from collections.abc import Iterator

from nightrail.backlog.importers.naming import ids_for, key_of
from nightrail.backlog.importers.records import Record
from nightrail.backlog.importers.wording import item_text, section
from nightrail.core.items import Draft

_FINISHED = ("closed", "tombstone")
_BLOCKING = ("blocks", "conditional-blocks", "waits-for", "")  # beads takes no type as "blocks"


def drafts(records: list[Record]) -> Iterator[Draft]:
    # A merge can leave two lines for one issue. The later one counts.
    latest = {record.required("id"): record for record in records if record.text("_type") in ("", "issue")}
    issues = {name: issue for name, issue in latest.items() if issue.text("status").lower() not in _FINISHED}
    ids = ids_for(issues)
    for name, issue in issues.items():
        yield Draft(
            id=ids[name],
            text=item_text(
                issue.required("title"),
                issue.prose("description"),
                section("Design", issue.prose("design")),
                section("Acceptance criteria", issue.prose("acceptance_criteria")),
                section("Notes", issue.prose("notes")),
            ),
            priority=issue.priority(),
            after=tuple(dict.fromkeys(ids[blocker] for blocker in _blockers(issue) if blocker in ids)),
            key=key_of("beads", name),
        )


def _blockers(issue: Record) -> Iterator[str]:
    for dependency in issue.children("dependencies"):
        if dependency.text("type").lower() in _BLOCKING:
            yield dependency.required("depends_on_id")
