"""Tokens and dollars."""

from msgspec import Struct
from msgspec.structs import astuple


class Usage(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What one call or many used. Each token is paid for in exactly one of the last three fields."""

    input_tokens: int = 0  # cached tokens included
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0  # as the tool reported it
    estimated_cost_usd: float = 0.0  # priced from tokens, where the tool reported no dollars
    unpriced_tokens: int = 0  # tokens with no known price

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> float:
        return self.cost_usd + self.estimated_cost_usd

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.cost_usd + other.cost_usd,
            self.estimated_cost_usd + other.estimated_cost_usd,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    def beyond(self, counted: "Usage") -> "Usage":
        """What is left of it once `counted` is taken off."""
        return Usage(*(max(all_of, part) - part for all_of, part in zip(astuple(self), astuple(counted), strict=True)))


NO_USAGE = Usage()


class AgentSpend(Struct, frozen=True, rename="camel"):
    adapter: str
    model: str | None
    calls: int = 0
    usage: Usage = NO_USAGE

    def __add__(self, other: "AgentSpend") -> "AgentSpend":
        return AgentSpend(self.adapter, self.model, self.calls + other.calls, self.usage + other.usage)
