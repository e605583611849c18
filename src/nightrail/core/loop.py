"""The definition of a loop. The config file and the SDK both build these objects."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

CONFIG_NAMES = ("nightrail.yaml", "looprail.yaml", ".looply/config.yaml")
DEFAULT_MAX_ITERATIONS = 3
DEFAULT_MAX_COST_USD = 10.0
DEFAULT_MAX_UNPRICED_TOKENS = 20_000_000
DEFAULT_THRESHOLD = 0.7

Role = Literal["planner", "executor", "tester", "critic", "judge", "gate", "synthesizer"]
Preset = Literal["safe", "standard", "full"]
Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part of the config. Constructors do not validate: `nightrail.config` does."""


class Permissions(Section, frozen=True, kw_only=True):
    preset: Preset | None = None
    raw: dict[str, list[str]] = {}


class Agent(Section, frozen=True, kw_only=True):
    adapter: str
    model: str | None = None
    command: str | None = None
    permissions: Preset | Permissions | None = None
    env: dict[str, str] = {}
    fallback: str | None = None
    escalate: str | None = None
    idle_timeout_ms: Positive | None = None


class Node(Section, frozen=True, kw_only=True):
    role: Role
    agent: str | None = None
    after: str | list[str] = []
    of: str | None = None
    prompt: str | None = None
    run: str | None = None
    expect: Literal["exit 0"] | None = None
    rubric: str | None = None
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    weight: Positive = 1
    timeout_ms: Positive | None = None
    panel: Count | list[str] | None = None
    probe: bool = False
    blind: bool = False
    context: Literal["fresh"] | None = None
    adjudicate: bool = False
    rounds: Count = 1
    generates: Literal["graph"] | None = None
    always: bool = False
    required: bool = True
    when: str | list[str] = []
    hidden: str | None = None
    race: bool = False


class Check(Section, frozen=True, kw_only=True):
    """An entry of `checks`: a tester that runs after the writers and the check before it."""

    run: str
    name: str | None = None
    after: str | list[str] = []
    expect: Literal["exit 0"] | None = None
    weight: Positive = 1
    timeout_ms: Positive | None = None
    always: bool = False
    required: bool = True
    when: str | list[str] = []
    hidden: str | None = None


class Rails(Section, frozen=True, kw_only=True):
    max_iterations: Count | None = None
    max_cost_usd: Positive | None = None
    max_tokens: Count | None = None
    max_wall_minutes: Positive | None = None
    stall_after: Annotated[int, Meta(ge=2)] = 3
    replan_limit: Annotated[int, Meta(ge=0)] = 1
    gate_timeout: Positive | None = None
    forbidden_paths: list[str] = []
    prod_patterns: list[str] = []
    prod_env_files: list[str] = field(default_factory=lambda: [".env"])
    exemptions: Literal["ask", "never"] = "ask"

    @property
    def iteration_cap(self) -> int:
        return self.max_iterations or DEFAULT_MAX_ITERATIONS

    @property
    def cost_cap(self) -> float:
        return self.max_cost_usd or DEFAULT_MAX_COST_USD


class Tally(Section, frozen=True, kw_only=True):
    """A policy that counts verdicts. Exactly one field is set."""

    quorum: Count | None = None
    weighted: Annotated[float, Meta(gt=0, le=1)] | None = None


Policy = Literal["all-pass"] | Tally


class VerdictRule(Section, frozen=True, kw_only=True):
    policy: Policy = "all-pass"


class Scope(Section, frozen=True, kw_only=True):
    free: list[str] = []
    additive: list[str] = []
    enforce: bool = True


class Backlog(Section, frozen=True, kw_only=True):
    branch: str = "nightrail/work"
    max_attempts: Count = 3
    max_cost_usd: Positive = 50


class Workspace(Section, frozen=True, kw_only=True):
    setup: str | None = None
    carry: list[str] = []


class Sandbox(Section, frozen=True, kw_only=True):
    mode: Literal["auto", "required", "off"] = "auto"
    writable: list[str] = []


class Loop(Section, frozen=True, kw_only=True):
    name: str | None = None
    goal: str | None = None
    agents: dict[str, Agent] = {}
    graph: dict[str, Node] | None = None
    checks: list[Check] = []
    rails: Rails = field(default_factory=Rails)
    verdict: VerdictRule = field(default_factory=VerdictRule)
    concurrency: Positive = 4
    protect: Literal["tests", "existing-tests"] | list[str] | None = None
    scope: Scope | list[str] = []
    no_weaker_tests: bool = False
    verify_deps: bool = False
    ledger: bool | str = False
    backlog: Backlog = field(default_factory=Backlog)
    lenses: dict[str, str] = {}
    workspace: Workspace = field(default_factory=Workspace)
    sandbox: Sandbox = field(default_factory=Sandbox)


def stronger(loop: Loop, agent: str) -> list[str]:
    """An agent, and those that it escalates to in turn, in a loop that has passed the linter."""
    chain = [agent]
    while (above := loop.agents[chain[-1]].escalate) is not None:
        chain.append(above)
    return chain


def as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
