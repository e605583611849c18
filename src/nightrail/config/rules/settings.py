"""Budgets, the policy and the rails, as far as they can be judged without the project's files."""

from collections.abc import Iterator

from nightrail.config.findings import dotted, quoted
from nightrail.config.limits import MAX_GLOB_CHARS
from nightrail.config.rules import Problem, error, node_keys, path_rails, warning
from nightrail.core.graph import nodes_of
from nightrail.core.loop import DEFAULT_MAX_COST_USD, DEFAULT_MAX_ITERATIONS, Loop, Tally, as_list


def problems(loop: Loop) -> Iterator[Problem]:
    for name, default in ("max_iterations", DEFAULT_MAX_ITERATIONS), ("max_cost_usd", DEFAULT_MAX_COST_USD):
        if getattr(loop.rails, name) is None:
            yield warning("L002", ("rails",), f"rails.{name} is not set, so the default of {default:g} applies.")
    policy = loop.verdict.policy
    if isinstance(policy, Tally) and (policy.quorum is None) == (policy.weighted is None):
        yield error("L020", ("verdict", "policy"), "the policy needs exactly one of `quorum` and `weighted`.")
    for index, pattern in enumerate(loop.rails.prod_patterns):
        if not pattern.strip():
            message = "an empty production pattern would match everything. Remove it."
            yield error("L025", ("rails", "prod_patterns", index), message)
    yield from _globs(loop)


def _globs(loop: Loop) -> Iterator[Problem]:
    keys = node_keys(loop)
    lists = path_rails(loop) | {("workspace", "carry"): loop.workspace.carry}
    for name, node in nodes_of(loop).items():
        lists[(*keys[name], "when")] = as_list(node.when)
        lists[(*keys[name], "hidden")] = [] if node.hidden is None or node.hidden.strip() else [node.hidden]
    for key, patterns in lists.items():
        for index, pattern in enumerate(patterns):
            if not pattern.strip():
                yield error("L025", (*key, index), f"{dotted(key)} holds an empty path. Remove it.")
            elif len(pattern) > MAX_GLOB_CHARS:
                message = f"{quoted(pattern)} in {dotted(key)} is over {MAX_GLOB_CHARS:,} characters. Shorten it."
                yield error("L016", (*key, index), message)
            elif pattern.startswith("!"):
                message = (
                    f'{quoted(pattern)} in {dotted(key)} excludes nothing: "!" is an ordinary character in a glob.'
                )
                yield warning("L026", (*key, index), message)
