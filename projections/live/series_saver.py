"""Saves the state of each series now and then, so that a question has few runs left to take in."""

import sqlite3

from msgspec import msgpack

from projections.queries.snapshot import Snapshot
from projections.queries.tracking.series_states import ChangedStates, saved_progress

PATIENCE = 5_000  # manifests; a question takes in that many in about a tenth of a second
PATIENCE_IN_A_BACKLOG = 50_000  # to load and store a series costs more than to add a run to it
_RUNS_IN_A_SERIES = 100  # roughly what must be replayed for a run that was corrected
CORRECTED_AT_ONCE = 2000  # runs, and the rest of the last one's group

_CORRECTED = "FROM past_assessments WHERE until >= ?"
_TAKE = """
    DELETE FROM series_backlog WHERE group_id >= (
        SELECT min(group_id) FROM (SELECT group_id FROM series_backlog ORDER BY 1 DESC LIMIT ?)
    ) RETURNING run
"""


def save_series(connection: sqlite3.Connection, patience: int, *, for_corrections: bool = True) -> None:
    """Does nothing until enough has happened. After much replaying it waits longer, so the work stays linear."""
    with connection:
        connection.execute("BEGIN")
        snapshot = Snapshot(connection, None, 0)
        if not snapshot.is_settled:
            return
        saved, next_manifest = saved_progress(snapshot), snapshot.next_id("manifests")
        unsaved = next_manifest - saved.next_manifest
        if for_corrections:
            query = f"SELECT count(*) + (SELECT count(*) FROM series_backlog) {_CORRECTED}"
            unsaved += _RUNS_IN_A_SERIES * snapshot.value(query, (saved.size,))
        if unsaved < max(patience, saved.patience):
            return
        if saved.size:
            connection.execute(
                f"INSERT OR IGNORE INTO series_backlog SELECT group_id, run {_CORRECTED}", (saved.size,)
            )
        changed, rows = ChangedStates(snapshot, snapshot.column(_TAKE, (CORRECTED_AT_ONCE,))), []
        for key, state in changed:
            outlook = state.outlook()
            rows.append((key.id, outlook and msgpack.encode((key, outlook)), msgpack.encode(state)))
        connection.executemany(
            "INSERT INTO series VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET outlook = ?2, state = ?3", rows
        )
        progress = snapshot.size, next_manifest, changed.runs_replayed // 4
        connection.execute("UPDATE series_progress SET size = ?, next_manifest = ?, patience = ?", progress)
