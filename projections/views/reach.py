"""Which runs an event may change. Too many costs only time; too few would be a wrong view."""

import sqlite3
from collections.abc import Collection

from ledger.admission.trail import Fact, Trail
from ledger.manifest_index import manifests_among
from ledger.sql import json_list, rows_with_digests


def runs_reached(connection: sqlite3.Connection, trail: Trail, fact: Fact) -> set[int]:
    """The runs whose standing may change when `fact` comes into force or goes out of it."""
    match fact.type:
        case "manifests.ingested":
            return _ids(connection, f"SELECT id FROM runs WHERE id IN ({CARRIED})", fact.index)
        case "rerun.reported" | "run.retracted" | "run.superseded":
            return _ids(connection, f"SELECT id FROM {manifests_among('SELECT ?1 AS value')}", fact.target)
        case "protocol.invalidated":
            query = "SELECT id FROM runs WHERE group_id IN (SELECT id FROM groups WHERE protocol = ?1)"
            return _ids(connection, query, fact.target)
        case "policy.changed":
            rerun = "SELECT DISTINCT target AS value FROM events WHERE type = ?1"
            return _ids(connection, f"SELECT id FROM {manifests_among(rerun)}", "rerun.reported")
    return {
        run
        for cause in facts_toggled(connection, trail, fact)
        for run in runs_reached(connection, trail, cause)
    }


def facts_toggled(connection: sqlite3.Connection, trail: Trail, fact: Fact) -> list[Fact]:
    """The earlier events that `fact` may put out of force, or back into it."""
    if fact.type == "event.withdrawn":
        withdrawn = trail.find(fact.data["event"])
        return [withdrawn] if withdrawn else []
    if fact.type != "key.revoked":
        return []
    was, now = trail.key(fact.data["key"], fact.index).distrust_from, fact.data.get("distrustFrom")
    start, end = sorted(fact.index if since is None else since for since in (was, now))
    query = "SELECT position FROM events WHERE signer = ? AND position >= ? AND position < ? AND type != 'key.revoked'"
    return [trail.at(position) for position in sorted(_ids(connection, query, fact.data["key"], start, end))]


def runs_awaiting(connection: sqlite3.Connection, digests: Collection[str]) -> list[tuple[int, str]]:
    """The runs that these workloads and implementations may make reproducible, each with the digest that it names."""
    query = (
        f"SELECT id, implementation FROM {rows_with_digests('runs', 'implementation')} WHERE has_raw_output"
        f" UNION ALL SELECT runs.id, workload FROM {rows_with_digests('groups', 'workload')}"
        " CROSS JOIN runs ON group_id = groups.id WHERE has_raw_output"
    )
    return connection.execute(query, (json_list(digests),)).fetchall()


# The manifests whose ingestion, first or repeated, was the event at index ?1.
CARRIED = (
    "SELECT id FROM manifests WHERE position = ?1 UNION SELECT manifest FROM reingestions WHERE position = ?1"
)


def _ids(connection: sqlite3.Connection, query: str, *values: object) -> set[int]:
    return {found for [found] in connection.execute(query, values)}
