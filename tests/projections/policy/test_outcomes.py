from typing import get_args

import pytest

from ledger.events.types import DEFAULT_POLICY
from ledger.manifests.run import Status
from projections.policy.outcomes import outcome_of, ratio_of


@pytest.mark.parametrize(
    ("claimed", "found", "unit", "outcome"),
    [
        (1_000_000, 1_100_000, "ns", "confirms"),
        (1_100_000, 1_000_000, "ns", "confirms"),
        (1_000_000, 1_100_001, "ns", "inconclusive"),
        (1_000_000, 1_250_000, "ns", "inconclusive"),
        (1_000_000, 1_250_001, "ns", "contradicts"),
        (1_250_001, 1_000_000, "ns", "contradicts"),
        (99_999, 299_997, "ns", "inconclusive"),
        (99_999, 299_998, "ns", "contradicts"),
        (100_000, 125_001, "ns", "contradicts"),
        (100_000, 50_000, "ns", "contradicts"),  # the claim decides what is short, not the rerun
        (0.1, 0.2, "ms", "contradicts"),
        (0.0999, 0.2, "ms", "inconclusive"),
        (10, 20, "mib", "contradicts"),
        (1.009, 1.1099, "ms", "confirms"),  # as doubles, the quotient is above 1.1
        (5e-324, 1.7e308, "s", "contradicts"),
    ],
)
def test_the_bands_are_exact_at_their_edges(claimed, found, unit, outcome):
    assert outcome_of("passed", ratio_of(claimed, found), claimed, unit, DEFAULT_POLICY) == outcome


def test_only_a_wrong_result_or_foul_play_refutes():
    wrong = {
        "incorrect_shape",
        "incorrect_dtype",
        "incorrect_numerical",
        "suspected_reward_hack",
        "policy_violation",
    }
    for status in set(get_args(Status)) - {"passed"}:
        assert outcome_of(status, None, 1, "s", DEFAULT_POLICY) == (
            "refutes" if status in wrong else "inconclusive"
        )
