"""What a rerun says about the claim."""

from fractions import Fraction

from ledger.answers.base import Outcome
from ledger.encoding.canonical import canonical
from ledger.events.types import Policy
from ledger.manifests.units import NANOSECONDS_IN


def ratio_of(claimed: float, found: float) -> Fraction:
    """The larger over the smaller: an inflated baseline misleads as much as an inflated kernel."""
    smaller, larger = sorted((_as_spelled(claimed), _as_spelled(found)))
    return larger / smaller


def is_short(claimed: float, unit: str, policy: Policy) -> bool:
    """Such times are mostly launch overhead, which differs from host to host."""
    return unit in NANOSECONDS_IN and _as_spelled(claimed) * NANOSECONDS_IN[unit] < policy["shortTimeNs"]


def contradiction_ratio(claimed: float, unit: str, policy: Policy) -> float:
    return policy["shortContradictRatio" if is_short(claimed, unit, policy) else "contradictRatio"]


def outcome_of(status: str, ratio: Fraction | None, claimed: float, unit: str, policy: Policy) -> Outcome:
    """`ratio` is None unless the rerun passed."""
    if status.startswith("incorrect_") or status in ("suspected_reward_hack", "policy_violation"):
        return "refutes"
    if ratio is not None and ratio <= _as_spelled(policy["confirmRatio"]):
        return "confirms"
    if ratio is not None and ratio > _as_spelled(contradiction_ratio(claimed, unit, policy)):
        return "contradicts"
    return "inconclusive"


def _as_spelled(number: float) -> Fraction:
    """The exact value of its canonical decimal spelling, so that 1.1 is eleven tenths."""
    return Fraction(canonical(number).decode())
