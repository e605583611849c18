"""From a planner's reply to a plan, with the usual slips of a model mended."""

import re

import msgspec
import yaml

from nightrail.config.builder import build
from nightrail.config.findings import quoted, suggestion, unreadable
from nightrail.config.reader import read_yaml
from nightrail.config.tree import Entry, Mapping, Scalar, Sequence, Tree, tree_of
from nightrail.core.loop import Loop
from nightrail.core.plan import Plan, limits_of

KEYS = ("graph", "agents", "rails", "edits")
_FENCED = re.compile(r"(?ms)^```[^\n]*\n(.*?)^```")
_OPENING = re.compile(rf'(?m)^(?:(?:{"|".join(KEYS)}):|\{{\s*"?(?:{"|".join(KEYS)})"?\s*:)')
_PROSE = re.compile(rf"(?m)^(?![\s#\]}}]|- |(?:{'|'.join([*KEYS, *Loop.__struct_fields__])}):).")
_EDGE_ENDS = (("from", "to"), ("source", "target"))


def read_plan(reply: str, earlier: str = "") -> tuple[Plan, str]:
    """The plan, and a reply that holds all of it. `edits` apply to the reply `earlier`. Raises InvalidConfig."""
    top = _document(reply)
    edits = top.pop("edits", None)
    if edits and "graph" in top:
        raise unreadable("send either `graph` or `edits`, not both.", edits.line)
    if edits:
        if not earlier:
            raise unreadable("there is no valid graph yet for `edits` to change. Send the whole `graph`.", edits.line)
        before = _mapping(tree_of(_written(read_plan(earlier)[0])), "the plan")
        for key in top.keys() & before.keys():
            top[key] = Entry(Mapping(_mapping(before[key].value, key) | _mapping(top[key].value, key)))
        top = before | top
        _edit(_mapping(top["graph"].value, "graph"), edits.value)
    if "graph" not in top:
        raise unreadable("the plan has no `graph`.")
    nodes = _as_nodes(top["graph"].value)
    for name, entry in nodes.items():
        _move_expectation(_mapping(entry.value, f"graph.{name}"))
    loop = build(Mapping(top | {"graph": Entry(Mapping(nodes))}), Loop)[0]
    limits = {name: cap for name in limits_of(loop.rails) if (cap := getattr(loop.rails, name))}
    plan = Plan(loop.graph or {}, loop.agents, limits)
    return plan, as_yaml(plan) if edits else reply


def as_yaml(plan: Plan) -> str:
    return yaml.safe_dump(_written(plan), sort_keys=False, allow_unicode=True, width=1000)


def _written(plan: Plan) -> object:
    parts = {"graph": plan.graph, "agents": plan.agents, "rails": plan.limits}
    return msgspec.to_builtins({key: part for key, part in parts.items() if part})


def _document(reply: str) -> dict[str, Entry]:
    """The YAML, without the fence or the prose around it."""
    reply = reply.replace("\r\n", "\n")
    text = next((block for block in reversed(_FENCED.findall(reply)) if _OPENING.search(block)), reply)
    opening = _OPENING.search(text)
    if opening is None:
        raise unreadable("the reply holds no YAML with `graph:` at the start of a line.")
    prose = _PROSE.search(text, opening.end())
    top = _mapping(read_yaml(text[opening.start() : prose.start() if prose else None]), "the plan")
    for key, entry in top.items():
        if key not in KEYS:
            raise unreadable(f"a plan cannot set {quoted(key)}. It takes only {', '.join(KEYS)}.", entry.line)
    return top


def _mapping(tree: Tree, what: str) -> dict[str, Entry]:
    if not isinstance(tree, Mapping):
        raise unreadable(f"{what} must be a mapping of keys to values.", tree.line)
    return tree.entries


def _items(entry: Entry | None) -> list[Tree]:
    if entry is None or (isinstance(entry.value, Scalar) and entry.value.value is None):
        return []
    return entry.value.items if isinstance(entry.value, Sequence) else [entry.value]


def _text(entry: Entry | None) -> str:
    return entry.value.text or "" if entry and isinstance(entry.value, Scalar) else ""


def _as_nodes(graph: Tree) -> dict[str, Entry]:
    """Lists of nodes and edges become nodes by name."""
    entries = _mapping(graph, "graph")
    if "nodes" not in entries or not isinstance(entries["nodes"].value, Sequence):
        return entries
    nodes: dict[str, Entry] = {}
    for item in _items(entries["nodes"]):
        keys = dict(_mapping(item, "each of `nodes`"))
        name = _text(keys.pop("id", None) or keys.pop("name", None))
        if not name or name in nodes:
            raise unreadable("each of `nodes` needs an `id` of its own.", item.line)
        nodes[name] = Entry(Mapping(keys), item.line)
    for edge in _items(entries.get("edges")):
        source, target = _ends(edge)
        if target not in nodes:
            raise unreadable(f"an edge leads to the unknown node {quoted(target)}.", edge.line)
        keys = _mapping(nodes[target].value, target)
        keys["after"] = Entry(Sequence([*_items(keys.get("after")), Scalar(source, source)]), edge.line)
    return nodes


def _ends(edge: Tree) -> tuple[str, str]:
    if isinstance(edge, Sequence) and len(edge.items) == 2:
        return _text(Entry(edge.items[0])), _text(Entry(edge.items[1]))
    for start, end in _EDGE_ENDS if isinstance(edge, Mapping) else ():
        if start in (keys := _mapping(edge, "an edge")):
            return _text(keys[start]), _text(keys.get(end))
    raise unreadable("an edge must be {from: A, to: B}.", edge.line)


def _move_expectation(node: dict[str, Entry]) -> None:
    """Models write what they hope for under `expect`, which is for a command's exit."""
    hope = _text(node.pop("expect", None))
    if hope and "run" not in node:
        prompt = f"{_text(node.get('prompt'))}\n\nExpected: {hope}".strip()
        node["prompt"] = Entry(Scalar(prompt, prompt))


def _edit(nodes: dict[str, Entry], edits: Tree) -> None:
    for item in _items(Entry(edits)):
        edit = _mapping(item, "each of `edits`")
        name = _text(edit.get("node"))
        if name and edit.keys() == {"node", "set"}:
            node = nodes.setdefault(name, Entry(Mapping({}), item.line))
            _mapping(node.value, name).update(_mapping(edit["set"].value, "`set`"))
        elif edit.keys() != {"node", "remove"} or _text(edit["remove"]).lower() != "true":
            raise unreadable("an edit must be {node: NAME, set: {...}} or {node: NAME, remove: true}.", item.line)
        elif nodes.pop(name, None) is None:
            raise unreadable(f"there is no node {quoted(name)} to remove. {suggestion(name, nodes)}", item.line)
