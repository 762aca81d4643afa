"""The primary measurement: the one number by which a run is ranked and a rerun judged."""

from typing import NamedTuple

from ledger.manifests.run import RunSpec


class Primary(NamedTuple):
    metric: str
    statistic: str
    unit: str
    value: float
    low: float | None = None
    high: float | None = None
    samples: int | None = None


def primary_of(spec: RunSpec) -> Primary | None:
    if "timing" in spec:
        timing = spec["timing"]
        latency, statistic = timing["latencyNs"], timing["primaryStatistic"]
        use_mean = "median" not in latency or (statistic == "mean" and "mean" in latency)
        value = latency["mean"] if use_mean else latency["median"]
        low, high = latency.get("confidence95") or (None, None)
        return Primary("latency", statistic, "ns", value, low, high, timing.get("samples"))
    if measurements := spec.get("measurements"):
        first = measurements[0]
        samples = first.get("sampleCount")
        return Primary(
            first["metric"], first["statistic"], first["unit"], float(first["value"]), samples=samples
        )
    return None


def metric_key(primary: Primary | None) -> str:
    return f"{primary.metric}:{primary.statistic}:{primary.unit}" if primary else "none"
