from hypothesis import given
from hypothesis import strategies as st

from ledger.manifests.primary import Primary
from projections.policy.ranks import beyond_tying, counted_interval, ties
from projections.policy.records import Contender, records_among
from tests.projections.model import naive

REACH = st.integers(-2, 13)
CLAIMS = st.lists(
    st.tuples(st.integers(95, 125), st.none() | st.tuples(REACH, REACH) | st.just((8, 8))), max_size=12
)
CONTENDERS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12).map(
    lambda runs: [Contender(observed, n // 2, n, score) for n, (observed, score) in enumerate(runs)]
)


def interval(value, reach):
    return reach and (value - reach[0], value + reach[1])


def entrants(claims):
    primaries = [
        Primary("latency", "mean", "ns", value, *interval(value, reach) or ()) for value, reach in claims
    ]
    return sorted(((p.value, *counted_interval(p, False)) for p in primaries), key=lambda entrant: entrant[0])


@given(CLAIMS)
def test_ties_are_those_of_the_pairwise_rule(claims):
    expected = naive.ties((v, naive.usable_interval(v, interval(v, reach), False), v) for v, reach in claims)
    assert list(ties(entrants(claims))) == [(tie[0], tie[-1], len(tie)) for tie in expected]


@given(CLAIMS)
def test_no_run_ties_with_one_beyond_its_reach(claims):
    ladder = entrants(claims)
    for tie in ties(ladder):
        assert all(
            tie.best >= beyond_tying(entrant) for entrant in ladder if tie.best <= entrant[0] <= tie.worst
        )


def test_overlaps_do_not_chain():
    assert list(ties(entrants([(100, (3, 3)), (106, (3, 3)), (112, (3, 3))]))) == [
        (100, 106, 2),
        (112, 112, 1),
    ]


def test_equal_values_tie_onward_only_by_what_their_intervals_share():
    for twin, count in [((8, 8), 1), ((8, 1), 2), (None, 2)]:
        assert len(list(ties(entrants([(100, (8, 8)), (100, twin), (105, (1, 1))])))) == count


def test_an_interval_counts_up_to_a_tenth_around_its_value_and_never_for_a_native_run():
    def counts(low, high, is_native=False):
        return counted_interval(Primary("latency", "mean", "ns", 1000, low, high), is_native) == (low, high)

    assert counts(900, 1100)
    assert not any([counts(899, 1000), counts(1000, 1101), counts(1001, 1002), counts(990, 1010, True)])


@given(CONTENDERS)
def test_a_record_is_strictly_better_than_all_before_it(runs):
    expected = [run for run in sorted(runs) if all(run.score < other.score for other in runs if other < run)]
    assert records_among(runs) == expected


@given(CONTENDERS, st.integers(0, 12))
def test_newcomers_need_only_be_held_against_the_records(runs, cut):
    assert records_among(records_among(runs[:cut]) + runs[cut:]) == records_among(runs)
