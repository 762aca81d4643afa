"""From values to positions along an axis, and the round values at which to mark it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from api.pages.figures import column

_LOGARITHMIC_FROM = 20  # the ratio of the largest value to the smallest
_EXTREME = 1e150  # values are held within this factor of one, so that no sum or ratio overflows


class Tick(NamedTuple):
    at: float
    label: str


def percent(share: float) -> float:
    return round(100 * min(max(share, 0), 1), 2)


def bounded(value: float) -> float:
    return min(max(value, 1 / _EXTREME), _EXTREME)


@dataclass(frozen=True, slots=True)
class ValueAxis:
    """An upright axis for values above zero, between two round ones."""

    marks: list[float]
    is_logarithmic: bool

    @classmethod
    def around(cls, values: list[float]) -> Self:
        low, high = bounded(min(values)), bounded(max(values))
        if high / low >= _LOGARITHMIC_FROM:
            first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
            stride = math.ceil((last - first) / 5)
            return cls([10.0**power for power in range(first, last + stride, stride)], True)
        if high / low < 1.02:  # noise would fill the chart
            low, high = low * 0.99, high * 1.01
        step = _round_step((high - low) / 4)
        return cls([n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)], False)

    def position(self, value: float) -> float:
        """From the top."""
        warp = math.log if self.is_logarithmic else float
        low, high = warp(self.marks[0]), warp(self.marks[-1])
        return percent((high - warp(bounded(value))) / (high - low))

    def ticks(self, unit: str) -> list[Tick]:
        labels = column(self.marks, unit, padded=False)
        return [
            Tick(self.position(mark), label if mark else "0")
            for mark, label in zip(self.marks, labels, strict=True)
        ]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
