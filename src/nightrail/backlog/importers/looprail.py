"""looprail's queue.yaml: a list of goals, each with a loopfile or the project's own config."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nightrail.backlog.importers.naming import prose_keys
from nightrail.config.findings import quoted, unreadable
from nightrail.config.load import load
from nightrail.config.tree import Mapping, Scalar, Sequence, Tree
from nightrail.core.items import Draft

# Only YAML may come before the key, and no box after it: Markdown can quote a queue, or have a list called "queue:".
_QUEUE = re.compile(
    r"""(?:(?!queue\b)(?:[ \t\#%].*|---.*|[\w-]+:.*)?\n)*+
    (?:\{\s*+)?["']?queue["']?[ \t]*:(?!\s*+[-*+]\s++\[[ xX]\])""",
    re.VERBOSE,
)
_SHAPE = 'Write "queue:", and under it entries such as "- goal: Fix the tests" or "- file: loop.yaml".'


def is_queue(text: str) -> bool:
    return _QUEUE.match(text) is not None


def drafts(text: str, root: Path) -> Iterator[Draft]:
    root = root.resolve()
    located = cache(lambda name: _located(name, root))
    goal_in = cache(lambda file: (load(root / file).loop.goal or "").strip())
    found = []
    for entry in _entries(text):
        goal, name = _field(entry, "goal"), _field(entry, "file")
        if not goal and not name:
            pasted = isinstance(entry, Scalar) and ":\xa0" in (entry.text or "")
            advice = "A no-break space follows its colon. Type an ordinary one." if pasted else _SHAPE
            raise unreadable(f'this entry has neither "goal" nor "file". {advice}', entry.line)
        file = located(name) if name else ""
        if file is None:
            raise unreadable(f"the project has no loopfile {quoted(name)}. Give its path from the root.", entry.line)
        if not (goal := goal or goal_in(file)):
            raise unreadable(f'neither this entry nor {quoted(name)} has a "goal". Give one of them one.', entry.line)
        found.append((file, goal, ""))
    for (file, goal, _), key in zip(found, prose_keys("queue", found), strict=True):
        yield Draft(text=goal, file=file or None, key=key)


def _entries(text: str) -> list[Tree]:
    from nightrail.config.reader import read_yaml  # other formats do not pay for PyYAML

    tree = read_yaml(text)
    queue = tree.entries.get("queue") if isinstance(tree, Mapping) else None
    if queue is None or not isinstance(queue.value, Sequence):
        raise unreadable(f'no "queue" list found. {_SHAPE}', (queue or tree).line)
    return queue.value.items


def _field(entry: Tree, name: str) -> str:
    if not isinstance(entry, Mapping) or name not in entry.entries:
        return ""
    value = entry.entries[name].value
    if not isinstance(value, Scalar):
        raise unreadable(f'"{name}" must be text. If the braces or brackets are text, use quotes.', value.line)
    return "" if value.value is None else (value.text or "").strip()


def _located(name: str, root: Path) -> str | None:
    """A loopfile's path from the root. looprail looks in the current folder, wherever the queue file lies."""
    for path in (Path.cwd() / name, root / name):
        # Path.is_file raises on a name that is too long.
        if os.path.isfile(path) and path.resolve().is_relative_to(root):
            return path.resolve().relative_to(root).as_posix()
    return None
