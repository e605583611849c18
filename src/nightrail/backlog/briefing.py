"""What a round is asked to do: the item's loop, and all that has been learned about the item so far."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from msgspec import structs

from nightrail.agents.registry import adapter_names
from nightrail.backlog.door import Door
from nightrail.backlog.items import Item
from nightrail.backlog.questions import Asked
from nightrail.backlog.rounds import Ruling
from nightrail.config.lint import require_sound
from nightrail.config.load import load
from nightrail.core.digest import clip
from nightrail.core.graph import Graph
from nightrail.core.injection import fence
from nightrail.core.loop import Check, Loop, Scope

MOST_RED_CHARS = 6000
CAPS = ("max_iterations", "max_cost_usd", "max_tokens", "max_wall_minutes")
LISTS = ("forbidden_paths", "prod_patterns", "prod_env_files")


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
        checks=[*own.checks, *_checks_beyond(own, project)],
        protect=project.protect or own.protect,
        scope=own.scope if project.scope in ([], Scope()) else project.scope,
        no_weaker_tests=project.no_weaker_tests or own.no_weaker_tests,
        verify_deps=project.verify_deps or own.verify_deps,
        sandbox=project.sandbox,
        workspace=project.workspace,
    )


def _checks_beyond(own: Loop, project: Loop) -> Iterator[Check]:
    """The project's required checks that the loopfile lacks. Every commit on the branch passes them."""
    has = [(step.node.run, step.node.when) for step in Graph.of(own) if step.kind == "check" and step.vetoes]
    for step in Graph.of(project).free_checks:
        node = step.node
        if node.run and step.vetoes and (node.run, node.when) not in has:
            name = f"project:{step.id}"
            yield Check(name=name, run=node.run, timeout_ms=node.timeout_ms, when=node.when, hidden=node.hidden)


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
