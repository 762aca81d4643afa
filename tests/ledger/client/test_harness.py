import json
from datetime import UTC, datetime

import pytest

from ledger.client import Rejection, measured
from ledger.encoding.canonical import digest_bytes


def softmax(**changes):
    given = {"workload": "softmax", "samples": [1.0, 1.5, 5.0], "unit": "ms", "gpu": "NVIDIA_H100"}
    return measured("fused", **given | changes)


def spec_of(bundle, kind="BenchmarkRun"):
    [spec] = [manifest["spec"] for manifest in bundle.manifests if manifest["kind"] == kind]
    return spec


def test_the_statistics_come_from_the_samples_which_are_attached():
    bundle = softmax(samples=iter([1.0, 1.5, 5.0]), observed_at=datetime(2026, 3, 5, 9, tzinfo=UTC))
    spec = spec_of(bundle)
    assert spec["timing"] == {
        "primaryStatistic": "median",
        "samples": 3,
        "latencyNs": {"median": 1_500_000, "mean": 2_500_000, "minimum": 1_000_000, "maximum": 5_000_000},
    }
    assert spec["observedAt"] == "2026-03-05T09:00:00.000Z"
    [samples] = bundle.artifacts
    assert json.loads(samples) == {"unit": "ms", "samples": [1, 1.5, 5]}
    assert spec["evidence"]["rawSamples"]["digest"] == digest_bytes(samples)
    assert spec_of(bundle, "ExecutionEnvironment")["hardware"]["architecture"] == "sm_90"


@pytest.mark.parametrize(
    ("correct", "status", "comparator"),
    [
        (None, "passed", "not_asserted"),
        (True, "passed", "harness"),
        (False, "incorrect_numerical", "harness"),
    ],
)
def test_correctness_is_claimed_only_where_it_was_checked(correct, status, comparator):
    spec = spec_of(softmax(correct=correct))
    assert (spec["status"], spec["correctness"]["comparator"]) == (status, comparator)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": []}, "samples: there are none"),
        ({"samples": [1, float("nan")]}, "must be finite"),
        ({"samples": [1, -1]}, "cannot be negative"),
        ({"unit": "minutes"}, "unit: must be one of"),
        ({"statistic": "best"}, "statistic: must be median or mean"),
    ],
)
def test_bad_figures_are_refused(changes, cause):
    with pytest.raises(Rejection, match=cause):
        softmax(**changes)
