import itertools
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger import limits
from ledger.client import Bundle, Draft, Rejection, pack
from ledger.client.delivery import batches
from tests.support.events import ORIGIN, Bench, digest, environment, key_of, protocol, run, workload


def bundle(n, **heading):
    return Bundle([run(1000 + n), protocol(), environment()], **heading)


def runs_of(drafts):
    return [m for draft in drafts for m in draft.data["manifests"] if m["kind"] == "BenchmarkRun"]


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), st.integers(1, 80))
def test_any_order_of_manifests_is_admitted_whole_with_its_runs_in_order(random, count):
    gpus = [environment(f"GPU {n}") for n in range(3)]
    runs = [run(1000 + n, on=random.choice(gpus)) for n in range(count)]
    for made in runs:
        made["metadata"]["description"] = "é\n" * random.randrange(1000)
    bundles = [
        Bundle([made], random.choice([None] * 8 + ["a"]), {digest(made): f"{n}-" + "x" * 190})
        for n, made in enumerate(runs)
    ]
    for loose in [*gpus, protocol(), workload(), workload()]:
        bundles.insert(random.randrange(len(bundles) + 1), Bundle([loose]))

    drafts = list(pack(bundles))

    assert runs_of(drafts) == runs
    stated = {(d, alias, b.host) for b in bundles for d, alias in b.aliases.items()}
    assert stated == {
        (*pair, d.data.get("host")) for d in drafts for pair in d.data.get("aliases", {}).items()
    }
    with tempfile.TemporaryDirectory() as folder, closing(Bench(Path(folder))) as bench:
        verdicts = [bench.attempt(draft.type, draft.data) for draft in drafts]
    assert [verdict.message for verdict in verdicts if verdict.code] == []
    assert sum(verdict.new_runs for verdict in verdicts) == count


def test_events_are_filled_and_made_as_the_bundles_arrive():
    drafts = list(itertools.islice(pack(map(bundle, itertools.count())), 3))
    sizes = [len(draft.sign(key_of(1), "o" * 200).envelope.payload) for draft in drafts]
    assert all(0.95 * limits.PAYLOAD_BYTES < size <= limits.PAYLOAD_BYTES for size in sizes)
    assert [len(draft.data["manifests"]) - draft.runs for draft in drafts] == [2, 2, 2]


def test_a_rejected_event_does_not_take_later_ones_with_it(bench):
    early = Bundle([run(observed="2099-01-01T00:00:00Z"), protocol(), environment()])
    verdicts = [bench.attempt(draft.type, draft.data) for draft in pack([early, *map(bundle, range(100))])]
    assert [verdict.code or verdict.status for verdict in verdicts] == ["FUTURE_TIME", "accepted"]


def test_provenance_starts_a_new_event():
    files = [{"fileName": "a"}, {"fileName": "a"}, {"fileName": "b"}]
    drafts = pack(bundle(n, provenance=file) for n, file in enumerate(files))
    assert [(draft.runs, draft.data["provenance"]["fileName"]) for draft in drafts] == [(2, "a"), (1, "b")]


def test_a_run_whose_protocol_never_comes_is_still_sent():
    assert runs_of(pack([Bundle([run()])])) == [run()]


def test_an_artifact_goes_with_a_manifest_that_was_packed_before():
    drafts = list(pack([Bundle([workload()]), Bundle([workload()], host="b", artifacts=[b"code"])]))
    assert [list(draft.artifacts) for draft in drafts] == [[], [b"code"]]


def test_a_manifest_too_large_for_any_event_is_named():
    large = workload(axes={f"axis {n}": "x" * 500 for n in range(100)})
    with pytest.raises(Rejection, match=r"TOO_LARGE: a\.json, line 3: the NamedWorkload manifest takes 51,"):
        list(pack([Bundle([large], place="a.json, line 3")]))


@pytest.mark.parametrize(("size", "count"), [(10, 2500), (43_000, 250)])
def test_batches_keep_to_both_limits(size, count):
    event = Draft("run.attested", {"note": "x" * size}).sign(key_of(1), ORIGIN)
    lengths = [len(batch) for batch in batches([event] * count)]
    assert sum(lengths) == count
    assert max(lengths) <= min(limits.BATCH_EVENTS, limits.BATCH_BYTES // (len(event.envelope.spell()) + 1))
