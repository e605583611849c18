"""`scan`: read-only agents look through the project, each with one lens, and what they find becomes items."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from nightrail.backlog.database import Database
from nightrail.backlog.intake import add_drafts
from nightrail.backlog.items import Items
from nightrail.core.errors import ConfigError
from nightrail.core.events import Origin
from nightrail.core.graph import Graph
from nightrail.core.injection import fence
from nightrail.core.items import Draft, title_of
from nightrail.core.loop import Loop, Node
from nightrail.core.path_policy import PathPolicy
from nightrail.engine.context import Hooks
from nightrail.engine.loop import drive
from nightrail.engine.session import exclusive, header, in_place, store_of
from nightrail.journal.state import RunState
from nightrail.workspace.sandbox import use_sandbox

LENSES = {
    "bugs": "Look for real bugs: code that gives a wrong result or fails for some input. Name that input.",
    "missing-tests": "Look for important behaviour that no test covers.",
    "todos": "Look for TODO and FIXME comments that describe work which can be done now.",
}
MOST_FINDINGS = 20  # for each lens
MOST_KNOWN = 300
FORMAT = f"""End your reply with a JSON list of at most {MOST_FINDINGS} tasks, or with [] for none.
Put the most valuable first, and make each small enough for one commit:
[{{"title": "<one line>", "detail": "<where, and how to tell it is done>"}}]"""


class Found(msgspec.Struct):
    title: str
    detail: str = ""


def scan(loop: Loop, root: Path, origin: Origin, names: Sequence[str], hooks: Hooks) -> tuple[RunState, list[str]]:
    """Returns the run, and the ids of the items that it added."""
    lenses = LENSES | loop.lenses
    if unknown := [name for name in names if name not in lenses]:
        raise ConfigError(f'there is no lens "{unknown[0]}". The lenses: {", ".join(lenses)}')
    scope = PathPolicy(loop).scope
    agent = "scanner" if "scanner" in loop.agents else next((step.agent for step in Graph.of(loop) if step.agent), None)
    if agent is None:
        raise ConfigError("a scan needs an agent. Add one named `scanner` to the config.")
    store, sandboxed = store_of(root), use_sandbox(loop.sandbox.mode)
    with Database(root) as database, exclusive(store):
        items = Items(database)
        titles = [each.title for each in items.listed()]
        known = (
            f"Leave out these, which are known:\n{fence('the known tasks', chr(10).join(titles[-MOST_KNOWN:]))}\n\n"
            if titles
            else ""
        )
        where = f"Look in: {', '.join([*scope.free, *scope.additive]) or 'the whole project'}"
        graph = {
            name: Node(role="planner", agent=agent, prompt=f"Lens: {name}. {lenses[name]}\n{where}\n\n{known}{FORMAT}")
            for name in names or lenses
        }
        looking = structs.replace(loop, goal="Find tasks for this project's backlog.", graph=graph, checks=[])
        with in_place(store, loop, sandboxed) as session:
            session.folder.begin(store.tracked_though_ignored)
            sites = session.begin(structs.replace(header(root, looking, origin), kind="scan"), hooks)
            state = drive(sites)
            listed = set(map(_gist, titles))
            found: dict[str, Draft] = {}
            for lens, result in state.results.items():
                tasks = [] if result.verdict else _tasks(result.reply)
                if tasks is None:
                    sites.run.alert("scan-unread", "warning", f'the reply for "{lens}" holds no list of tasks')
                for text in (tasks or [])[:MOST_FINDINGS]:
                    if (gist := _gist(title_of(text))) and gist not in listed:
                        found.setdefault(gist, Draft(text=text, key=f"scan:{gist}"))
        return state, add_drafts(items, list(found.values()))


def _gist(title: str) -> str:
    return " ".join(re.findall(r"\w+", title[:200].casefold()))


def _tasks(reply: str) -> list[str] | None:
    """From the JSON list that ends the reply or, where a model wrote one instead, a Markdown list."""
    for candidate in _lists(reply):
        try:
            found = msgspec.json.decode(candidate, type=list[Found | str])
        except (msgspec.DecodeError, RecursionError):
            continue
        return [
            each if isinstance(each, str) else f"{each.title}\n\n{each.detail}"
            for each in found
            if each != Found("<one line>", "<where, and how to tell it is done>")
        ]
    return re.findall(r"^(?:[-*]|\d+\.) +(?:\[ \] )?(\S.*)", reply, re.MULTILINE) or None


def _lists(reply: str) -> Iterator[str]:
    end = reply.rfind("]") + 1
    for start in reversed([match.start() for match in re.finditer(r'\[(?=\s*[{"]|\])', reply[:end])][-50:]):
        yield reply[start:end]
