"""A value over time: the steps of a record, or the line of a trend."""

from collections.abc import Sequence
from typing import NamedTuple

from api.pages.charts.scales import Tick, ValueAxis, percent
from api.phrases import day, joined, moment
from ledger.answers.trends import Segment
from ledger.answers.wording import quantity
from ledger.encoding import instants

_MARGIN = 0.03  # of the width, on either side


class Observation(NamedTuple):
    run: str
    time: str
    value: float
    caption: str
    low: float | None = None
    high: float | None = None
    kind: str = ""  # a class for its dot


class Dot(NamedTuple):
    observation: Observation
    x: float
    y: float
    interval: tuple[float, float] | None


class Series(NamedTuple):
    dots: list[Dot]
    line: str  # the points of a polyline in a box of 100 by 100
    value_ticks: list[Tick]
    time_ticks: list[Tick]
    is_logarithmic: bool


def step_chart(observations: Sequence[Observation], unit: str) -> Series:
    """Each value holds until the next, and the last one to the edge."""
    series = line_chart(observations, unit)
    ends = [dot.x for dot in series.dots[1:]] + [100]
    corners = (f"{dot.x},{dot.y} {end},{dot.y}" for dot, end in zip(series.dots, ends, strict=True))
    return series._replace(line=" ".join(corners))


def trend_chart(segment: Segment) -> Series | None:
    """The first run at each new level is marked. Runs that failed have no value to draw."""
    unit, kinds = segment.unit or "", {step.point: step.kind for step in segment.steps}
    observations = [
        Observation(
            point.run,
            point.observed_at,
            point.value,
            joined(quantity(point.value, unit), day(point.observed_at), point.revision, kinds.get(place)),
            point.low,
            point.high,
            kinds.get(place, ""),
        )
        for place, point in enumerate(segment.points)
        if point.value
    ]
    return line_chart(observations, unit) if len(observations) > 1 else None


def line_chart(observations: Sequence[Observation], unit: str) -> Series:
    """`observations` are at least one, oldest first."""
    axis = ValueAxis.around([observation.value for observation in observations])
    times = [instants.parse(observation.time) for observation in observations]
    start, span = min(times), max(times) - min(times)

    def across(time: int) -> float:
        return percent(_MARGIN + (1 - 2 * _MARGIN) * (time - start) / span) if span else 50

    dots = [
        Dot(
            seen,
            across(time),
            axis.position(seen.value),
            (axis.position(seen.low), axis.position(seen.high)) if seen.low and seen.high else None,
        )
        for seen, time in zip(observations, times, strict=True)
    ]
    marked = dict.fromkeys([start, start + span // 2, start + span])
    time_ticks = [Tick(across(time), _time_label(time, span, time == start)) for time in marked]
    line = " ".join(f"{dot.x},{dot.y}" for dot in dots)
    return Series(dots, line, axis.ticks(unit), time_ticks, axis.is_logarithmic)


def _time_label(time: int, span: int, is_first: bool) -> str:
    spelled = instants.spell(time)
    if span >= 2 * instants.DAY:
        return day(spelled)
    return moment(spelled)[0 if is_first else 5 : 16]
