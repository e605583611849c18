"""A Markdown plan, in which each `### Task N:` section is an item and its boxes are steps."""

import re
from collections.abc import Iterator

from msgspec import Struct

from nightrail.backlog.importers.markdown import Line, Outline, Place, joined
from nightrail.backlog.importers.naming import Ids, prose_keys
from nightrail.backlog.importers.wording import item_text, section
from nightrail.core.items import Draft, slug

_TASK = re.compile(
    r"\W*+(task\s++[0-9]++(?:\.[0-9]++)*+[a-z]?)(?:\s*+\([^)]*\))?\**+\s*+[-:.\u2013\u2014]\**\s*(.*)", re.IGNORECASE
)
_ORDER_TO_DO_IT_ALL = re.compile(r"> \*\*For (?:agentic workers|Claude)")  # how superpowers opens every plan
_TICK = re.compile(r"\[[ xX]\]")


class _Task(Struct):
    title: str
    level: int
    place: Place
    body: list[Line] = []


def is_plan(lines: list[Line]) -> bool:
    return any(map(_task_title, lines))


def drafts(lines: list[Line]) -> Iterator[Draft]:
    introduction, tasks = _sections(lines)
    context = section("The plan's introduction, for context (do only the task above)", joined(introduction))
    entries = [(task.place.key, task.title, _TICK.sub("", joined(task.body))) for task in tasks]
    ids = Ids()
    previous = unfinished = ""
    for task, key in zip(tasks, prose_keys("plan", entries), strict=True):
        steps = [line.ticked for line in task.body if line.kind == "box"]
        done = bool(steps) and all(steps)
        # A task that was done out of turn must not let the next one overtake those before it.
        after = tuple(dict.fromkeys(filter(None, (unfinished, previous))))
        previous = ids.fresh(slug(task.title))
        if not done:
            unfinished = previous
        yield Draft(
            id=previous, text=item_text(task.title, joined(task.body), context), after=after, done=done, key=key
        )


def _sections(lines: list[Line]) -> tuple[list[Line], list[_Task]]:
    introduction: list[Line] = []
    tasks: list[_Task] = []
    outline = Outline()
    task: _Task | None = None
    for line in lines:
        if task and not _ends(task, line):
            task.body.append(line)
        elif title := _task_title(line):
            outline.close(line.level)
            task = _Task(title, line.level, outline.place)
            tasks.append(task)
        else:
            task = None
            if line.kind == "heading":
                outline.enter(line)
            if not tasks and not _ORDER_TO_DO_IT_ALL.match(line.text):
                introduction.append(line)
    return introduction, tasks


def _ends(task: _Task, line: Line) -> bool:
    if line.kind != "heading" or line.level > task.level:
        return False
    # A task's last sentence with `---` straight below it is a heading only by accident.
    return line.text.lstrip().startswith("#") or bool(_task_title(line))


def _task_title(line: Line) -> str:
    """Without its number, which changes when a task is put in above it."""
    task = _TASK.match(line.title) if line.kind == "heading" else None
    if not task:
        return ""
    title = task[2].removesuffix("**") if task[2].count("**") % 2 else task[2]
    return title or task[1]
