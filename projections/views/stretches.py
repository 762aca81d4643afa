"""Keeps `stretches`, which sums up runs by the hundred. It costs ingestion less than an index for each filter would."""

import sqlite3
from collections.abc import Iterable

from ledger.storage.sql import short
from projections.views.schema import STRETCH

_SUM_UP = f"""
    INSERT INTO stretches SELECT ?1 - ?1 % {STRETCH}, max(observed), max(runs.position), max(since),
        max(score NOT NULL), max(score IS NULL), group_concat(DISTINCT {short("protocol")})
    FROM runs CROSS JOIN groups ON groups.id = group_id
    WHERE runs.id >= ?1 AND runs.id < ?1 - ?1 % {STRETCH} + {STRETCH} GROUP BY NULL
    ON CONFLICT DO UPDATE SET
        last_observed = max(last_observed, excluded.last_observed),
        last_position = max(last_position, excluded.last_position),
        last_change = max(last_change, excluded.last_change),
        has_ranked = has_ranked OR excluded.has_ranked,
        has_unranked = has_unranked OR excluded.has_unranked,
        protocols = iif(instr(protocols, excluded.protocols), protocols, protocols || ',' || excluded.protocols)
"""
_IN_IT = f"BETWEEN first_run AND first_run + {STRETCH - 1}"
# A run keeps its time and its protocol, and can only come under an event that ingested it again.
_REVISE = f"""
    UPDATE stretches SET last_change = max(last_change, ?2),
        has_ranked = EXISTS (SELECT 1 FROM runs WHERE id {_IN_IT} AND +score NOT NULL),
        has_unranked = EXISTS (SELECT 1 FROM runs WHERE id {_IN_IT} AND +score IS NULL),
        last_position = max(last_position, (
            SELECT ifnull(max(+position), 0) FROM reingestions WHERE manifest {_IN_IT}
        ))
    WHERE first_run = ?1
"""


class StretchWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._last = self._last_run()
        self._changed: dict[int, int] = {}  # the index of the last event that moved a run in each

    def revise(self, index: int, runs: Iterable[int]) -> None:
        for first in {run - run % STRETCH for run in runs}:
            self._changed[first] = max(self._changed.get(first, 0), index)

    def settle(self) -> None:
        last = self._last_run()
        grown = {self._last + 1, *range(self._last - self._last % STRETCH + STRETCH, last + 1, STRETCH)}
        self._connection.executemany(_SUM_UP, zip(grown))
        self._connection.executemany(_REVISE, self._changed.items())
        self._last, self._changed = last, {}

    def _last_run(self) -> int:
        return int(self._connection.execute("SELECT ifnull(max(id), 0) FROM runs").fetchone()[0])
