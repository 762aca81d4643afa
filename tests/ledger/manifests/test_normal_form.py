import copy

import pytest

from ledger.errors import Rejection
from ledger.manifests.normal_form import normalise
from tests.support.results import bundle


def run_with(**latency):
    run = bundle()["run"]
    run["spec"]["timing"]["latencyNs"] = latency
    return run


@pytest.mark.parametrize("written", ["0.008 ms", "8us", "8 µs", "8 μs", "8000 ns", "0.000008 s", 8000])
def test_a_duration_becomes_whole_nanoseconds(written):
    authored = run_with(median=written, confidence95=[written, "1.001 ms"])
    before = copy.deepcopy(authored)
    assert normalise(authored) == run_with(median=8000, confidence95=[8000, 1_001_000])
    assert authored == before


@pytest.mark.parametrize(
    "written", ["0.5 ns", "8", "8 minutes", "-1 ms", "1.00000000000000000000000000001 s"]
)
def test_another_duration_is_refused_by_its_field(written):
    with pytest.raises(Rejection, match=r"runs\[0\].spec.timing.latencyNs.median: "):
        normalise(run_with(median=written), "runs[0]")


def test_a_warm_up_may_be_a_duration():
    protocol = bundle()["protocol"]
    protocol["spec"]["measurement"]["warmupDuration"] = "25 ms"
    assert normalise(protocol)["spec"]["measurement"]["warmupDuration"] == 25_000_000


def test_support_lists_are_sorted_sets():
    spec = {
        "projectRevision": {},
        "operation": {"specDigest": "sha256:" + "0" * 64},
        "callable": {"language": "cuda"},
        "support": {"hardwareArchitectures": ["sm_90", "sm_100", "sm_90"], "dtypes": ["fp16", "bf16"]},
        "licensing": {},
    }
    header = {
        "apiVersion": "kernelindex.dev/v1alpha1",
        "kind": "ImplementationRevision",
        "metadata": {"name": "x"},
    }
    support = normalise({**header, "spec": spec})["spec"]["support"]
    assert support == {"hardwareArchitectures": ["sm_100", "sm_90"], "dtypes": ["bf16", "fp16"]}
