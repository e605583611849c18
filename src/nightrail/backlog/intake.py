"""Adding items: all of a batch, or none of it."""

from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from nightrail.backlog.items import Items
from nightrail.core.errors import NightrailError
from nightrail.core.items import MOST_TEXT_CHARS, VALID_ID, Draft, slug, title_of

MOST_TITLE_CHARS = 200
MOST_PRIORITY = 10**9


def add_drafts(items: Items, drafts: Sequence[Draft]) -> list[str]:
    """Returns the ids of the new items. An id that is taken gets a suffix if it was imported, or is refused."""
    database = items.database
    for draft in drafts:
        _check(draft)
    with database.transaction():
        rows = database.query("SELECT seq, id, key, state FROM items WHERE project = ?", database.project)
        by_key = {key: seq for seq, _, key, _ in rows if key}
        by_id = {name: seq for seq, name, _, state in rows if state != "dropped"}
        open_items = {seq for seq, _, _, state in rows if state == "ready"}
        in_batch: dict[str, int] = {}
        added: dict[int, tuple[str, Draft]] = {}
        suffixes: Counter[str] = Counter()
        for draft in drafts:
            if (seq := by_key.get(draft.key)) is None:
                name = _free_id(draft, by_id, suffixes)
                seq = by_id[name] = _insert(items, name, draft)
                added[seq] = name, draft
                by_key |= {draft.key: seq} if draft.key else {}
            elif draft.done and seq in open_items:
                items.move(items.where("seq = ?", seq)[0], "tick")
                open_items.remove(seq)
            in_batch |= {draft.id: seq} if draft.id else {}
        waits = {
            seq: [_earlier(items, other, in_batch, by_id) for other in draft.after] for seq, (_, draft) in added.items()
        }
        try:
            TopologicalSorter(waits).prepare()
        except CycleError as error:
            names = [added[seq][0] for seq in reversed(error.args[1])]
            circle = " after ".join(names if len(names) <= 20 else [*names[:10], "...", *names[-10:]])
            raise NightrailError(f"nothing was added: these items wait for each other: {circle}") from None
        for seq, others in waits.items():
            for other in set(others):
                database.query("INSERT INTO waits VALUES (?, ?)", seq, other)
    return [name for name, _ in added.values()]


def _check(draft: Draft) -> None:
    if not draft.text.strip():
        raise NightrailError("an item needs some text: say what is to be done")
    if len(draft.text) > MOST_TEXT_CHARS:
        raise NightrailError(f"an item's text is over {MOST_TEXT_CHARS:,} characters. Put it in a file, and name that.")
    if draft.id is not None and not VALID_ID.fullmatch(draft.id):
        raise NightrailError(f'"{draft.id}" cannot be an id. Use up to 80 letters, digits, "_", "." and "-".')
    if abs(draft.priority) > MOST_PRIORITY:
        raise NightrailError(f"a priority must lie within {MOST_PRIORITY:,} of 0")


def _free_id(draft: Draft, taken: dict[str, int], suffixes: Counter[str]) -> str:
    name = stem = draft.id or slug(title_of(draft.text))
    if name in taken and draft.id and not draft.key:
        raise NightrailError(f'there is already an item "{name}". Choose another id, or first: nightrail drop {name}')
    while name in taken:
        suffixes[stem] += 1
        name = f"{stem[:70]}-{suffixes[stem] + 1}"
    return name


def _insert(items: Items, name: str, draft: Draft) -> int:
    database = items.database
    database.query(
        "INSERT INTO items (project, id, title, text, priority, state, file, key) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(database.project, name, title_of(draft.text)[:MOST_TITLE_CHARS], draft.text.strip(), draft.priority),
        *("done" if draft.done else "ready", draft.file, draft.key),
    )
    seq: int = database.query("SELECT last_insert_rowid()")[0][0]
    return seq


def _earlier(items: Items, name: str, in_batch: dict[str, int], by_id: dict[str, int]) -> int:
    return in_batch.get(name) or by_id.get(name) or items.get(name).seq  # which raises, naming the nearest id
