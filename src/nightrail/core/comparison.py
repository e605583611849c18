"""The arithmetic of comparing configs: the spread of a figure, and one budget shared by runs in turn."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from nightrail.core.budget import ROUNDING

Z_95 = statistics.NormalDist().inv_cdf(0.975)


class Spread(Struct, frozen=True):
    mean: float
    stdev: float | None  # one run has none
    min: float
    median: float
    p90: float
    max: float


def spread(values: Sequence[float]) -> Spread | None:
    if not values:
        return None
    ordered = sorted(values)
    return Spread(
        mean=round(statistics.mean(ordered), 6),
        stdev=round(statistics.stdev(ordered), 6) if len(ordered) > 1 else None,
        min=ordered[0],
        median=round(statistics.median(ordered), 6),
        p90=ordered[math.ceil(9 * len(ordered) / 10) - 1],
        max=ordered[-1],
    )


def rate_interval(passed: int, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest for a few runs that all pass."""
    square = Z_95**2
    centre = (passed + square / 2) / (runs + square)
    half = Z_95 * math.sqrt(passed * (runs - passed) / runs + square / 4) / (runs + square)
    return round(max(0, centre - half), 4), round(min(1, centre + half), 4)


class Allowance:
    """Each run may have an equal part of what is left, so that an early one cannot starve the rest."""

    def __init__(self, budget: float) -> None:
        self._left = budget
        self._held_back = 0.0

    def share(self, runs_to_go: int) -> float:
        """The next run's cap, or 0 if it may not start."""
        share = min(self._left / runs_to_go, self._left - self._held_back)
        return share if share > ROUNDING else 0

    def settle(self, cap: float, spent: float, dearest_call: float) -> None:
        self._left -= spent
        if spent > cap + ROUNDING:  # a call was not stopped in time, so leave room for that to happen again
            self._held_back = max(self._held_back, dearest_call, spent - cap)
