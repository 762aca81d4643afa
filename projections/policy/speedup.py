"""How much faster than a baseline, on one problem and over a suite."""

import math
import statistics
import sys
from collections.abc import Collection, Iterable
from fractions import Fraction

from projections.policy.direction import Direction

USUAL_PS = (1, 1.5, 2)
BASELINE_RUNS = 5

_LEAST = Fraction(sys.float_info.min)


def baseline_of(values: Iterable[float]) -> Fraction:
    """The median, so that one bad night moves nothing."""
    return statistics.median(map(exactly, values))


def speedup_of(value: float | Fraction, baseline: float | Fraction, direction: Direction) -> Fraction:
    """Above 1 is better than the baseline, whichever way the metric runs."""
    ratio = exactly(baseline) / exactly(value)
    return ratio if direction == "lower" else 1 / ratio


def geometric_mean(speedups: Collection[Fraction]) -> float | None:
    if not speedups:
        return None
    return math.exp(statistics.fmean(math.log(approximately(speedup)) for speedup in speedups))


def faster_than(speedups: Iterable[Fraction], p: float) -> int:
    """The numerator of KernelBench's fast_p. Exactly p times faster is not enough."""
    bar = exactly(p)
    return sum(speedup > bar for speedup in speedups)


def exactly(number: float | Fraction) -> Fraction:
    """The value as it is spelled, so that a result on a threshold falls on the side that people expect."""
    return number if isinstance(number, Fraction) else Fraction(str(number))


def approximately(ratio: Fraction) -> float:
    """The ratio of two doubles may lie beyond their range."""
    return float(min(max(ratio, _LEAST), 1 / _LEAST))
