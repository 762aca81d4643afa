"""What counts as a regression: in one result against its baseline, and in a series of runs."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Literal

from ledger.answers.checks import Judgement
from projections.policy.speedup import exactly

THRESHOLD = 5  # percent
SUSTAINED = 4  # a level is one that at least this many runs keep

_CLEAR = 6.0  # standard errors; high, because a year of runs offers thousands of places to look
_DEVIATIONS_IN_A_MEDIAN_JUMP = 0.9539  # the median distance between two draws of a standard normal


def judge(speedup: Fraction, threshold: float) -> Literal["regressed", "improved", "unchanged"]:
    """A result that is exactly `threshold` percent worse has not regressed."""
    bound = 1 + exactly(threshold) / 100
    if 1 / speedup > bound:
        return "regressed"
    return "improved" if speedup > bound else "unchanged"


def is_failure(status: str) -> bool:
    """A correct run that was not timed has failed nothing."""
    return status not in ("passed", "incomplete_evidence")


def passes(counts: Mapping[Judgement, int]) -> bool:
    """A check that compared nothing has shown nothing."""
    return not (counts["regressed"] or counts["failed"]) and counts["improved"] + counts["unchanged"] > 0


def steps_in(values: Sequence[float], threshold: float) -> list[int]:
    """The places at which a series of positive values moves to a new level, and stays.

    A step stands clear of the series' own noise, and the medians on its two sides are more than
    `threshold` percent apart. Noise in timings is relative, so the search is over logarithms.
    """
    if len(values) < 2 * SUSTAINED:
        return []
    logs = [math.log(value) for value in values]
    noise = statistics.median(abs(b - a) for a, b in pairwise(logs)) / _DEVIATIONS_IN_A_MEDIAN_JUMP
    bounds = [0, *_cuts(_without_spikes(logs), max(noise, 1e-6)), len(values)]
    levels = [statistics.median_low(values[start:end]) for start, end in pairwise(bounds)]
    while len(levels) > 1:
        _, least = min((max(a / b, b / a), n) for n, (a, b) in enumerate(pairwise(levels)))
        if judge(exactly(levels[least]) / exactly(levels[least + 1]), threshold) != "unchanged":
            break
        del bounds[least + 1]
        levels[least : least + 2] = [statistics.median_low(values[bounds[least] : bounds[least + 1]])]
    return bounds[1:-1]


def _without_spikes(logs: Sequence[float]) -> list[float]:
    """A running median, which flattens what lasts fewer than SUSTAINED runs and leaves a step its edge."""
    width = 2 * SUSTAINED - 1
    medians = [statistics.median(logs[start : start + width]) for start in range(len(logs) - width + 1)]
    return medians[:1] * (SUSTAINED - 1) + medians + medians[-1:] * (SUSTAINED - 1)


def _cuts(series: Sequence[float], noise: float) -> list[int]:
    """Binary segmentation over windows of every scale, so that a fault that was soon fixed is found too."""
    sums = [0.0, *accumulate(series)]

    def contrast(start: int, cut: int, end: int) -> float:
        left, right = cut - start, end - cut
        gap = (sums[end] - sums[cut]) / right - (sums[cut] - sums[start]) / left
        return abs(gap) * math.sqrt(left * right / (left + right))

    candidates = []
    for start, end in _windows(len(series)):
        places = range(start + SUSTAINED, end - SUSTAINED + 1)
        strength, cut = max((contrast(start, cut, end), cut) for cut in places)
        if strength > _CLEAR * noise:
            candidates.append((strength, cut, start, end))
    cuts: list[int] = []
    for _, cut, start, end in sorted(candidates, reverse=True):
        if not any(start < made < end for made in cuts):  # or else its contrast is explained already
            cuts.append(cut)
    return sorted(cuts)


def _windows(length: int) -> Iterator[tuple[int, int]]:
    """Overlapping stretches of each width from the shortest that can hold a step up to the whole."""
    width = 2 * SUSTAINED
    while width < length:
        for start in [*range(0, length - width, width // 8), length - width]:
            yield start, start + width
        width *= 2
    yield 0, length
