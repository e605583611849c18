"""How verdicts combine."""

from collections.abc import Collection, Sequence

from nightrail.core.graph import Step
from nightrail.core.loop import Policy

ROUNDING = 1e-9  # weights of 0.1 and 0.7 must reach a share of 0.8


def policy_met(policy: Policy, voters: Sequence[Step], passed: Collection[str]) -> bool:
    ayes = [step for step in voters if step.id in passed]
    if not ayes:
        return False
    if policy == "all-pass":
        return len(ayes) == len(voters)
    if policy.quorum is not None:
        return len(ayes) >= policy.quorum
    share = sum(step.node.weight for step in ayes) / sum(step.node.weight for step in voters)
    return share >= (policy.weighted or 1) - ROUNDING
