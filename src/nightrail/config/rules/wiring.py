"""Whether the nodes make a graph at all. `Graph.of` is safe on a loop that has none of these problems."""

from collections.abc import Iterator
from itertools import islice

from msgspec import structs

from nightrail.config.findings import KeyPath, quoted, suggestion
from nightrail.config.limits import MAX_ERRORS, MAX_NODES, MAX_PANEL, TOO_MANY_NODES
from nightrail.config.rules import Problem, chain_of, cycle_in, error, node_keys
from nightrail.core.graph import KINDS, check_names, inputs_of, nodes_of
from nightrail.core.loop import Loop, Node, as_list


def problems(loop: Loop) -> Iterator[Problem]:
    # Each stage takes for granted that those before it found nothing.
    for stage in _names, _nodes, _cycles:
        if found := list(islice(stage(loop), MAX_ERRORS)):
            yield from found
            return


def _width(node: Node) -> int:
    return len(node.panel) if isinstance(node.panel, list) else node.panel or 1


def sizes(loop: Loop) -> Iterator[Problem]:
    """The limits, which every other rule takes for granted."""
    nodes = nodes_of(structs.replace(loop, checks=[]))
    for name, node in nodes.items():
        if not 1 <= _width(node) <= MAX_PANEL:
            yield error("L016", ("graph", name, "panel"), f"panel {quoted(name)} must have 1 to {MAX_PANEL} members.")
    if len(loop.checks) + sum(min(_width(node), MAX_PANEL) for node in nodes.values()) > MAX_NODES:
        yield error("L016", ("graph",), TOO_MANY_NODES)


def _names(loop: Loop) -> Iterator[Problem]:
    nodes = nodes_of(structs.replace(loop, checks=[]))
    taken = {
        f"{name}@{number}": f"a clone of panel {quoted(name)}"
        for name, node in nodes.items()
        if node.panel
        for number in range(1, _width(node) + 1)
    }
    named: list[tuple[str, KeyPath, str]] = [
        *((name, ("graph", name), "a node" if loop.graph else "a node of the default graph") for name in nodes),
        *((name, ("checks", index, "name"), "an earlier check") for index, name in enumerate(check_names(loop))),
    ]
    for name, key, what in named:
        if not name.strip() or not name.isprintable():
            yield error("L017", key, f"{quoted(name)} cannot be a name. Use visible text on one line.")
        elif name in taken:
            yield error("L017", key, f"{quoted(name)} is already the name of {taken[name]}. Choose another.")
        taken.setdefault(name, what)


def _nodes(loop: Loop) -> Iterator[Problem]:
    nodes, keys = nodes_of(loop), node_keys(loop)
    for name, node in nodes.items():
        yield from _inputs(name, node, keys[name], nodes)
        if loop.graph is None and name == "implement" and "worker" not in loop.agents:
            advice = "Add it, as in `worker: {adapter: claude-code}`, or write a `graph`."
            yield error("L018", ("agents",), f'the default graph needs an agent named "worker". {advice}')
        else:
            yield from _means(name, node, keys[name], loop)


def _inputs(name: str, node: Node, key: KeyPath, nodes: dict[str, Node]) -> Iterator[Problem]:
    for field, targets in ("after", as_list(node.after)), ("of", [] if node.of is None else [node.of]):
        for target in targets:
            if target not in nodes:
                advice = suggestion(target, (other for other in nodes if other != name))
                yield error("L005", (*key, field), f"{quoted(name)} names the unknown node {quoted(target)}. {advice}")
    if node.of in nodes and nodes[node.of].panel is not None:
        message = f"{quoted(name)} is `of` a panel, which has no single reply. Put a synthesizer between them."
        yield error("L005", (*key, "of"), message)


def _means(name: str, node: Node, key: KeyPath, loop: Loop) -> Iterator[Problem]:
    """A node has what it runs: a command, or agents that exist."""
    who = f"{node.role} {quoted(name)}"
    members = node.panel if isinstance(node.panel, list) else []
    if KINDS[node.role] in ("check", "approval"):
        if node.panel is not None:
            yield error("L005", (*key, "panel"), f"{who} has no agent to clone. Remove `panel`.")
    elif node.agent is None and not members:
        yield error("L005", key, f"{who} needs the key `agent`.")
    if node.role == "tester" and not (node.run or "").strip():
        yield error("L005", (*key, "run"), f"{who} needs a command under `run`.")
    for field, agents in ("agent", [] if node.agent is None else [node.agent]), ("panel", members):
        for agent in agents:
            if agent not in loop.agents:
                advice = suggestion(agent, loop.agents)
                yield error("L005", (*key, field), f"{who} uses the unknown agent {quoted(agent)}. {advice}")


def _cycles(loop: Loop) -> Iterator[Problem]:
    if cycle := cycle_in({name: inputs_of(node) for name, node in nodes_of(loop).items()}):
        advice = "Remove one `after` or `of`: the loop repeats the graph by itself."
        if set(cycle) & set(check_names(loop)):
            advice = "Each entry of `checks` follows every writer and the entry before it. Use a tester node instead."
        key = (*node_keys(loop)[cycle[0]], "after")
        yield error("L005", key, f"these nodes wait for each other: {chain_of(cycle)}. {advice}")
