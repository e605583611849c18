"""The prd.json of Ralph and the loops modelled on it."""

from collections.abc import Iterator

from nightrail.backlog.importers.limits import MOST_NAME_CHARS
from nightrail.backlog.importers.naming import ids_for, key_of, plain, valid_id
from nightrail.backlog.importers.records import Record, by_field
from nightrail.backlog.importers.wording import item_text, section
from nightrail.core.items import Draft

STORY_ONLY_FIELDS = frozenset(("acceptanceCriteria", "passes", "dependsOn"))


def drafts(documents: list[Record]) -> Iterator[Draft]:
    document, *others = documents
    if others:
        raise others[0].error("a second document starts here. Import one prd.json at a time.")
    project, branch = document.text("project") or document.text("name"), document.text("branchName")
    if max(len(project), len(branch)) > MOST_NAME_CHARS:
        raise document.error(f"the name of the project or branch is over {MOST_NAME_CHARS:,} characters. Shorten it.")
    project = plain(project)
    stories = by_field(document.children("userStories"), "id")
    ids = ids_for(stories)
    for name, story in stories.items():
        title = story.required("title")
        yield Draft(
            id=ids[name],
            text=item_text(
                title,
                story.prose("description"),
                section("Acceptance criteria", story.prose("acceptanceCriteria")),
                section("Notes", story.prose("notes")),
            ),
            priority=story.priority(),
            after=tuple(dict.fromkeys(ids.get(other) or valid_id(other) for other in story.texts("dependsOn"))),
            done=story.flag("passes"),
            # Each feature starts again at US-001. Its branch tells it from the last one, or else the title must.
            key=key_of("prd", project, branch, name, "" if project and branch else plain(title)),
        )
