"""What a round is asked to do: the item's loop, and all that has been learned about the item so far."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from nightrail.agents.registry import adapter_names
from nightrail.backlog.door import Door
from nightrail.backlog.items import Item
from nightrail.backlog.questions import Asked
from nightrail.backlog.rounds import RoundRequest, Ruling, saved_round
from nightrail.backlog.yard import Yard
from nightrail.config.lint import require_sound
from nightrail.config.load import load
from nightrail.core.digest import clip
from nightrail.core.events import Assignment, Origin
from nightrail.core.graph import Graph
from nightrail.core.injection import fence
from nightrail.core.loop import Loop, Scope
from nightrail.engine.workshop import Workshop

MOST_RED_CHARS = 6000
CAPS = ("max_iterations", "max_cost_usd", "max_tokens", "max_wall_minutes")
LISTS = ("forbidden_paths", "prod_patterns", "prod_env_files")


class Order(NamedTuple):
    request: RoundRequest
    workshop: Workshop
    door: Door


def order_for(yard: Yard, item: Item, adapters: Collection[str]) -> Order:
    workshop = shared = yard.workshop
    origin, door = yard.origin, yard.keeper.door
    if item.file and (path := shared.store.root / item.file) != Path(origin.config or ""):
        workshop = shared.for_loop(own_loop(path, shared.loop, adapters))
        origin = Origin(
            config=str(path),
            guarded=tuple(filter(None, (origin.config, *origin.guarded))),
            project_checks=tuple(step.node.run for step in Graph.of(shared.loop) if step.node.run),
        )
        door = Door(door.database, workshop.loop.rails.exemptions)
    head, asked = yard.landing.branch.tip(), yard.keeper.questions.of(item)
    red = dict(yard.red_base) if workshop is shared else {}
    assert item.run_id
    assignment = Assignment(
        item=item.id,
        briefing=tuple(briefing(item, door, asked, red)),
        granted=tuple(sorted(_opened_before(shared, item.run_id).union(door.open_paths(item)))),
        prove=True,
        green_base=workshop is shared and not red,
        failed_attempts=item.attempts,
    )
    loop, tree = structs.replace(workshop.loop, goal=item.text), yard.landing.bridge.tree_of(head)
    return Order(RoundRequest(item.run_id, loop, origin, assignment, head, tree, rulings(asked)), workshop, door)


def _opened_before(workshop: Workshop, run_id: str) -> set[str]:
    """Kept work may use a grant that has run out since. That blocks the item; it is no crossing of a rail."""
    if not (saved := saved_round(workshop, run_id)):
        return set()
    return set(saved.state.assignment.granted).intersection(workshop.store.paths(saved.state.base, saved.state.tree))


def own_loop(path: Path, project: Loop, adapters: Collection[str]) -> Loop:
    """An item's own loopfile, under the project's rails."""
    loaded = load(path)
    own = loaded.loop
    require_sound(own, loaded=loaded, adapters=adapter_names(own) | set(adapters))
    theirs, ours = structs.asdict(own.rails), structs.asdict(project.rails)
    rails = structs.replace(
        own.rails,
        exemptions="never" if "never" in (own.rails.exemptions, project.rails.exemptions) else "ask",
        **{name: min(filter(None, (theirs[name], ours[name])), default=None) for name in CAPS},
        **{name: list(dict.fromkeys([*ours[name], *theirs[name]])) for name in LISTS},
    )
    return structs.replace(
        own,
        rails=rails,
        protect=project.protect or own.protect,
        scope=own.scope if project.scope in ([], Scope()) else project.scope,
        no_weaker_tests=project.no_weaker_tests or own.no_weaker_tests,
        verify_deps=project.verify_deps or own.verify_deps,
        sandbox=project.sandbox,
        workspace=project.workspace,
    )


def briefing(item: Item, door: Door, asked: list[Asked], red_base: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    if red_base:
        told = "These checks were already red before this task began. Those that apply to it must pass."
        output = clip("\n".join(f"[{name}] {text}" for name, text in red_base.items()), MOST_RED_CHARS)
        yield "The checks on the base", f"{told}\n\n{fence('their output', output)}"
    if item.last_failure:
        told = "An earlier attempt at this task was discarded, and none of its changes are here."
        yield "Why the last attempt failed", f"{told}\n\n{fence('the report', item.last_failure)}"
    denials = [each for each in door.history(item) if each.decision == "denied"]
    if lines := [f"A person denied the request to touch {each.path}. {each.reason}".strip() for each in denials]:
        yield "Denied", "\n".join([*lines, "Find a way that leaves those paths alone."])
    if answers := [
        f"{fence('the question', each.text)}\nAnswer: {each.answer}" for each in asked if each.actor and not each.tree
    ]:
        yield "Questions that a person has answered", "\n\n".join(answers)


def rulings(asked: list[Asked]) -> tuple[Ruling, ...]:
    return tuple(
        Ruling(each.node, each.tree, bool(each.approved) or each.answer or False)
        for each in asked
        if each.actor and each.tree
    )
