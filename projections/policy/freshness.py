"""Staleness, which depends on when one asks and is never stored."""

from collections.abc import Sequence

from ledger.encoding.instants import DAY
from ledger.events.types import Policy
from projections.policy.counting import JudgedRerun


def last_seen(observed: int, reruns: Sequence[JudgedRerun]) -> int:
    """Any confirming rerun in force refreshes a run, even one that does not count as evidence."""
    for rerun in reruns:
        if rerun.outcome == "confirms" and rerun.bar not in ("WITHDRAWN", "DISTRUSTED"):
            observed = max(observed, rerun.observed)
    return observed


def fresh_since(now: int, policy: Policy) -> int:
    """A run last seen before this instant is stale."""
    return max(now - policy["staleAfterDays"] * DAY, -(2**62))
