"""Whether each agent can be called."""

from collections.abc import Collection, Iterator

from nightrail.config.findings import quoted, suggestion
from nightrail.config.rules import Problem, cycle_in, error, warning
from nightrail.core.loop import Agent, Loop, Permissions

_OWN_COMMAND = ("claude-code", "codex", "aider", "copilot-cli", "mock")


def problems(loop: Loop, adapters: Collection[str] | None) -> Iterator[Problem]:
    for name, agent in loop.agents.items():
        key, who = ("agents", name), f"agent {quoted(name)}"
        if adapters is not None and agent.adapter not in adapters:
            advice = suggestion(agent.adapter, sorted(adapters))
            yield error("L019", (*key, "adapter"), f"{who} uses the unknown adapter {quoted(agent.adapter)}. {advice}")
        if agent.adapter == "shell" and not (agent.command or "").strip():
            yield error("L019", (*key, "command"), f"{who} uses the shell adapter, and needs a `command`.")
        if agent.adapter in _OWN_COMMAND and agent.command is not None:
            yield warning("L021", (*key, "command"), f"`command` has no effect on {who}. It is for the shell adapter.")
        for variable in agent.env:
            if not variable or "=" in variable or not variable.isprintable():
                yield error("L019", (*key, "env", variable), f"{quoted(variable)} cannot be a variable's name.")
        for other in agent.permissions.raw if isinstance(agent.permissions, Permissions) else ():
            if other != agent.adapter:
                message = f"{who} uses {quoted(agent.adapter)}, so its raw arguments for {quoted(other)} never apply."
                yield warning("L009", (*key, "permissions", "raw", other), message)
        if agent.fallback is not None and agent.fallback not in loop.agents:
            advice = suggestion(agent.fallback, (other for other in loop.agents if other != name))
            message = f"{who} falls back on the unknown agent {quoted(agent.fallback)}. {advice}"
            yield error("L005", (*key, "fallback"), message)
    if cycle := _fallback_cycle(loop.agents):
        message = f"these agents fall back on each other: {' -> '.join(cycle)}. Remove one `fallback`."
        yield error("L005", ("agents", cycle[0], "fallback"), message)


def _fallback_cycle(agents: dict[str, Agent]) -> list[str]:
    return cycle_in({name: [agent.fallback] for name, agent in agents.items() if agent.fallback is not None})[::-1]
