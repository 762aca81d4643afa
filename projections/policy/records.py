"""The runs that were the best of their group when they were observed."""

from collections.abc import Iterable
from typing import NamedTuple


class Contender(NamedTuple):
    observed: int
    position: int  # with `run`, the order of ingestion
    run: int
    score: float


def records_among(contenders: Iterable[Contender]) -> list[Contender]:
    """Oldest first.

    A run that is no record never becomes one when runs are added. So the records of a group that has only
    grown are the records among its former records and the newcomers.
    """
    records: list[Contender] = []
    for contender in sorted(contenders):
        if not records or contender.score < records[-1].score:
            records.append(contender)
    return records
