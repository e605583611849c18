"""From a loop's nodes to the steps of one pass."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Literal

from msgspec import Struct, structs

from nightrail.core.loop import Loop, Node, as_list, stronger

Kind = Literal["planner", "writer", "check", "review", "approval"]
KINDS: dict[str, Kind] = {
    "planner": "planner",
    "executor": "writer",
    "synthesizer": "writer",
    "tester": "check",
    "critic": "review",
    "judge": "review",
    "gate": "approval",
}


def check_names(loop: Loop) -> list[str]:
    return [check.name or f"check-{number}" for number, check in enumerate(loop.checks, 1)]


def nodes_of(loop: Loop) -> dict[str, Node]:
    """The loop's whole graph: `graph` or the default one, with `checks` chained after the writers."""
    nodes = {"implement": Node(role="executor", agent="worker")} if loop.graph is None else dict(loop.graph)
    previous = [name for name, node in nodes.items() if KINDS[node.role] == "writer"]
    for name, check in zip(check_names(loop), loop.checks, strict=True):
        keys = structs.asdict(check)
        keys["after"] = [*previous, *as_list(check.after)]
        del keys["name"]
        nodes[name] = Node(role="tester", **keys)
        previous = [name]
    if loop.graph is None and "prover" in loop.agents:
        nodes["prove"] = Node(role="judge", agent="prover", of="implement", after=previous, blind=True)
    return nodes


def inputs_of(node: Node) -> list[str]:
    return list(dict.fromkeys([*as_list(node.after), *([node.of] if node.of else [])]))


class Step(Struct, frozen=True):
    """A node, or one clone of a panel."""

    id: str
    node: Node
    kind: Kind
    agent: str | None
    inputs: tuple[str, ...]
    planning: bool  # a planner, a critic of one, or the approval of a generated graph
    probe: str | None = None  # the clone that goes first

    @property
    def panel(self) -> str | None:
        """The name of the node of which this is a clone."""
        return None if self.node.panel is None else self.id.rpartition("@")[0]

    @property
    def races(self) -> bool:
        return self.node.race

    @property
    def votes(self) -> bool:
        return self.kind in ("check", "review", "approval") and not self.planning

    @property
    def vetoes(self) -> bool:
        return self.kind in ("check", "approval") and self.node.required


class Graph:
    """Steps in dependency order, and who comes before whom."""

    def __init__(self, steps: Iterable[Step]) -> None:
        given = {step.id: step for step in steps}
        position = {name: index for index, name in enumerate(given)}
        sorter = TopologicalSorter({name: step.inputs for name, step in given.items()})
        sorter.prepare()
        self.steps: dict[str, Step] = {}
        while ready := sorted(sorter.get_ready(), key=position.__getitem__):
            self.steps.update((name, given[name]) for name in ready)
            sorter.done(*ready)
        children: dict[str, list[str]] = {name: [] for name in self.steps}
        for step in self:
            for parent in step.inputs:
                children[parent].append(step.id)
        order = {name: index for index, name in enumerate(self.steps)}
        self.ancestors = _reach({step.id: sorted(step.inputs, key=order.__getitem__, reverse=True) for step in self})
        self.descendants = _reach(dict(reversed(children.items())))
        self.height: dict[str, int] = {}  # the longest path that remains after a step
        for name in reversed(self.steps):
            self.height[name] = 1 + max(map(self.height.__getitem__, children[name]), default=-1)
        self.writers = {step.id for step in self if step.kind == "writer"}

    @classmethod
    def of(cls, loop: Loop) -> "Graph":
        """The graph of a loop that has passed the linter."""
        nodes = nodes_of(loop)
        clones = {name: _clones(name, node) for name, node in nodes.items()}
        generators = {name for name, node in nodes.items() if node.generates}
        generators |= {name for name, node in nodes.items() if node.role == "critic" and node.of in generators}
        steps = []
        for name, node in nodes.items():
            inputs = tuple(clone for parent in inputs_of(node) for clone in clones[parent])
            planning = node.role == "planner" or (
                node.role == "critic" and node.of is not None and nodes[node.of].role == "planner"
            )
            planning |= node.role == "gate" and bool(inputs) and generators.issuperset(inputs_of(node))
            first = next(iter(clones[name])) if node.probe and loop.verdict.policy == "all-pass" else None
            steps += [
                Step(clone, node, KINDS[node.role], agent, inputs, planning, None if clone == first else first)
                for clone, agent in clones[name].items()
            ]
        return cls(steps)

    def escalated(self, loop: Loop, everyone: int, each: Mapping[str, int]) -> "Graph":
        """With the agents of its writers moved up by so many steps, or as far as they go."""

        def moved(step: Step) -> Step:
            if step.kind != "writer" or not step.agent:
                return step
            return structs.replace(step, agent=stronger(loop, step.agent)[: 1 + everyone + each.get(step.id, 0)][-1])

        return Graph(map(moved, self)) if everyone or each else self

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps.values())

    def __getitem__(self, name: str) -> Step:
        return self.steps[name]

    def where(self, names: set[str], wanted: Callable[[Step], bool] = bool) -> list[Step]:
        return [step for step in self if step.id in names and wanted(step)]

    def related(self, one: str, other: str) -> bool:
        return one == other or other in self.ancestors[one] or other in self.descendants[one]

    @property
    def planning_phase(self) -> set[str]:
        """The planners, their critics, and all that they wait for."""
        return {name for step in self if step.planning for name in self.ancestors[step.id] | {step.id}}

    @cached_property
    def generator(self) -> Step | None:
        """The planner that writes a graph."""
        return next((step for step in self if step.node.generates), None)

    @property
    def plan_approvals(self) -> set[str]:
        return {step.id for step in self if step.planning and step.kind == "approval"}

    def finish_line(self, racer: Step) -> list[Step]:
        """The checks that decide a race: those that wait for no more work or approval than the race itself."""
        known = self.ancestors[racer.id] | {step.id for step in self if step.panel == racer.panel}
        awaited = {step.id for step in self if step.kind in ("writer", "approval") and not step.planning} - known
        checks = self.where(self.descendants[racer.id], lambda step: step.kind == "check" and step.vetoes)
        return [step for step in checks if not step.node.hidden and awaited.isdisjoint(self.ancestors[step.id])]

    @property
    def free_checks(self) -> list[Step]:
        """The checks that wait for no approval, and so may be run at any time."""
        approvals = {step.id for step in self if step.kind == "approval"}
        return [step for step in self if step.kind == "check" and approvals.isdisjoint(self.ancestors[step.id])]

    @property
    def pass_phase(self) -> set[str]:
        return {step.id for step in self if not step.planning}


def _reach(neighbours: dict[str, list[str]]) -> dict[str, set[str]]:
    """All that each name leads to. It comes after its neighbours, which are listed nearest first to spare work."""
    reach: dict[str, set[str]] = {}
    for name, others in neighbours.items():
        found = reach[name] = set()
        for other in others:
            if other not in found:
                found |= reach[other]
                found.add(other)
    return reach


def _clones(name: str, node: Node) -> dict[str, str | None]:
    if node.panel is None:
        return {name: node.agent}
    agents = node.panel if isinstance(node.panel, list) else [node.agent] * node.panel
    return {f"{name}@{number}": agent for number, agent in enumerate(agents, 1)}
