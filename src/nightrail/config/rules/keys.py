"""Keys of a node that do nothing where they stand."""

from collections.abc import Iterator

from nightrail.config.findings import KeyPath, Level, quoted
from nightrail.config.rules import Problem, error, node_keys, warning
from nightrail.core.graph import nodes_of
from nightrail.core.loop import Loop, Node

_WRITERS = ("executor", "synthesizer")
_REVIEWS = ("critic", "judge")
_AGENTS = ("planner", *_WRITERS, *_REVIEWS)
_VERIFIERS = ("tester", *_REVIEWS, "gate")

# Each key that only some roles read: those roles, and how to report it on the others.
READERS: dict[str, tuple[tuple[str, ...], str, Level]] = {
    "agent": (_AGENTS, "L021", "warning"),
    "prompt": ((*_AGENTS, "gate"), "L021", "warning"),
    "rubric": (_AGENTS, "L021", "warning"),
    "run": (("tester",), "L021", "warning"),
    "expect": (("tester",), "L021", "warning"),
    "threshold": (_REVIEWS, "L021", "warning"),
    "weight": (_VERIFIERS, "L021", "warning"),
    "timeout_ms": ((*_AGENTS, "tester"), "L021", "warning"),
    "always": (("tester", *_REVIEWS), "L021", "warning"),
    "required": (("tester", "gate"), "L021", "warning"),
    "blind": (_REVIEWS, "L013", "warning"),
    "context": (_WRITERS, "L014", "warning"),
    "adjudicate": (("synthesizer",), "L015", "warning"),
    # Whoever sets one of these counts on something not being run or seen.
    "when": (("tester",), "L021", "error"),
    "hidden": (("tester",), "L021", "error"),
}


def problems(loop: Loop) -> Iterator[Problem]:
    keys = node_keys(loop)
    for name, node in nodes_of(loop).items():
        yield from _node(f"{node.role} {quoted(name)}", node, keys[name], loop.verdict.policy == "all-pass")


def _node(who: str, node: Node, key: KeyPath, all_pass: bool) -> Iterator[Problem]:
    unset = Node(role=node.role)
    for field, (roles, rule, level) in READERS.items():
        if node.role not in roles and getattr(node, field) != getattr(unset, field):
            message = f"`{field}` has no effect on {who}. The roles that take it: {', '.join(roles)}."
            yield Problem(rule, level, (*key, field), message)
    if node.generates and (node.role != "planner" or node.panel is not None):
        yield error("L023", (*key, "generates"), f"`generates` is for a planner with no `panel`. Remove it from {who}.")
    if node.race and (node.role != "executor" or node.panel is None):
        yield error("L023", (*key, "race"), f"`race` is for an executor with a `panel`. Remove it from {who}.")
    if node.probe and node.panel is None:
        yield warning("L011", (*key, "probe"), f"`probe` has no effect on {who}, which is no panel.")
    elif node.probe and not all_pass:
        yield warning("L012", (*key, "probe"), f"`probe` has no effect on {who} unless the policy is all-pass.")
    if not node.required and all_pass and node.role in ("tester", "gate"):
        message = f"`required: false` has no effect under all-pass: {who} must still pass. Use quorum or weighted."
        yield warning("L022", (*key, "required"), message)
    if node.agent is not None and node.panel and isinstance(node.panel, list):
        yield warning("L021", (*key, "agent"), f"`agent` has no effect on {who}, whose panel lists its agents.")
