"""Which events name an artifact."""

import sqlite3

from ledger.storage.sql import is_digest
from projections.views.schema import in_any_era


def events_naming(connection: sqlite3.Connection) -> str:
    """SQL for the indexes of those that name the digest bound as ?1."""
    [last] = connection.execute("SELECT ifnull(max(id), 0) FROM artifacts").fetchone()
    return f"(SELECT position FROM artifacts WHERE {in_any_era(last)} AND {is_digest('digest')})"
