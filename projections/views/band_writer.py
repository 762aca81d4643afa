"""Keeps `bands`, so that the size of a large group, and a rank in it, are found without reading all its runs."""

import sqlite3
from collections.abc import Iterable
from operator import itemgetter

from more_itertools import constrained_batches

from ledger.storage.sql import json_list

BAND = 100  # runs; a band is split when it has twice as many, and so a group gets its first

_LISTED = "(SELECT value FROM json_each(?2))"
_TOUCHED = f"""
    WITH touched AS MATERIALIZED (
        SELECT DISTINCT group_id AS id, (
            SELECT max(floor) FROM bands WHERE bands.group_id = scored.group_id AND floor <= score
        ) AS floor FROM (
            SELECT group_id, score FROM runs WHERE id > ?1
            UNION ALL SELECT group_id, score FROM runs WHERE id IN {_LISTED}
            UNION ALL SELECT group_id, score FROM past_assessments WHERE run IN {_LISTED}
        ) AS scored WHERE score NOT NULL
    )
    SELECT id, ifnull(floor, -9e999) FROM touched WHERE floor NOT NULL
        OR EXISTS (SELECT 1 FROM runs WHERE group_id = touched.id AND score NOT NULL LIMIT 1 OFFSET ?3)
    ORDER BY 1, 2
"""
_IN_BAND = """
    FROM runs WHERE group_id = ?1 AND score >= ?2
    AND score < ifnull((SELECT min(floor) FROM bands WHERE group_id = ?1 AND floor > ?2), 9e999)
"""
_COUNT = f"""
    REPLACE INTO bands SELECT ?1, ?2, count(*), (SELECT count(*) FROM (SELECT DISTINCT score {_IN_BAND})),
        count(tie_low), ifnull(max(since), 0) {_IN_BAND}
    RETURNING runs, scores
"""


class BandWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._last = self._last_run()
        self._displaced: set[int] = set()

    def displace(self, runs: Iterable[int]) -> None:
        self._displaced.update(runs)

    def settle(self) -> None:
        execute = self._connection.execute
        for band in execute(_TOUCHED, (self._last, json_list(self._displaced), 2 * BAND)).fetchall():
            [(runs, scores)] = execute(_COUNT, band)
            if runs > 2 * BAND and scores > 1:
                self._split(*band)
        self._last, self._displaced = self._last_run(), set()

    def _split(self, group: int, floor: float) -> None:
        """Equal scores stay together."""
        counts = self._connection.execute(f"SELECT score, count(*) {_IN_BAND} GROUP BY 1", (group, floor))
        _, *upper = (
            part[0][0] for part in constrained_batches(counts, BAND, get_len=itemgetter(1), strict=False)
        )
        for each in reversed([floor, *upper]):
            self._connection.execute(_COUNT, (group, each)).fetchall()

    def _last_run(self) -> int:
        return int(self._connection.execute("SELECT ifnull(max(id), 0) FROM runs").fetchone()[0])
