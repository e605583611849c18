"""Whether each agent can be called."""

from collections.abc import Collection, Iterator

from nightrail.config.findings import quoted, suggestion
from nightrail.config.rules import Problem, chain_of, cycle_in, error, warning
from nightrail.core.loop import Agent, Loop, Permissions

_OWN_COMMAND = ("claude-code", "codex", "aider", "copilot-cli", "gemini", "opencode", "antigravity", "ollama", "mock")


def problems(loop: Loop, adapters: Collection[str] | None) -> Iterator[Problem]:
    for name, agent in loop.agents.items():
        key, who = ("agents", name), f"agent {quoted(name)}"
        if adapters is not None and agent.adapter not in adapters:
            advice = suggestion(agent.adapter, sorted(adapters))
            yield error("L019", (*key, "adapter"), f"{who} uses the unknown adapter {quoted(agent.adapter)}. {advice}")
        if agent.adapter in ("shell", "acp") and not (agent.command or "").strip():
            yield error("L019", (*key, "command"), f"{who} uses the {agent.adapter} adapter, and needs a `command`.")
        if agent.adapter == "ollama" and not agent.model:
            yield error("L019", (*key, "model"), f"{who} uses the ollama adapter, and needs a `model`.")
        if agent.adapter in _OWN_COMMAND and agent.command is not None:
            yield warning("L021", (*key, "command"), f"`command` has no effect on {who}. It is for the shell adapter.")
        for variable in agent.env:
            if not variable or "=" in variable or not variable.isprintable():
                yield error("L019", (*key, "env", variable), f"{quoted(variable)} cannot be a variable's name.")
        for other in agent.permissions.raw if isinstance(agent.permissions, Permissions) else ():
            if other != agent.adapter:
                message = f"{who} uses {quoted(agent.adapter)}, so its raw arguments for {quoted(other)} never apply."
                yield warning("L009", (*key, "permissions", "raw", other), message)
        if agent.escalate is not None and loop.rails.iteration_cap <= loop.rails.stall_after:
            message = (
                f"{who} escalates only between an item's attempts: no pass is left after a stall. "
                f"Raise max_iterations above stall_after ({loop.rails.stall_after})."
            )
            yield warning("L028", (*key, "escalate"), message)
    yield from _handovers(loop.agents, "fallback", "falls back on", "fall back on")
    yield from _handovers(loop.agents, "escalate", "escalates to", "escalate to")


def _handovers(agents: dict[str, Agent], key: str, one_does: str, several_do: str) -> Iterator[Problem]:
    targets = {name: target for name, agent in agents.items() if (target := getattr(agent, key)) is not None}
    for name, target in targets.items():
        if target not in agents:
            advice = suggestion(target, (other for other in agents if other != name))
            message = f"agent {quoted(name)} {one_does} the unknown agent {quoted(target)}. {advice}"
            yield error("L005", ("agents", name, key), message)
    if cycle := cycle_in({name: [target] for name, target in targets.items()})[::-1]:
        message = f"these agents {several_do} each other: {chain_of(cycle)}. Remove one `{key}`."
        yield error("L005", ("agents", cycle[0], key), message)
