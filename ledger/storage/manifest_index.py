"""The index by digest that admission and the views each keep over their table `manifests`.

Digests arrive in random order, so with an ordinary index each commit of a bulk load would rewrite nearly all of
it. Here they gather in a small part, which now and then is merged into the rest in one ordered pass.
"""

import sqlite3
from math import isqrt

from ledger.storage.sql import short

GATHERED = 1 << 16  # at least

INDEX_SCHEMA = f"""
CREATE TABLE manifest_index (
    is_merged INTEGER NOT NULL,
    digits TEXT NOT NULL,        -- the first 12 of the digest
    manifest INTEGER NOT NULL REFERENCES manifests,
    PRIMARY KEY (is_merged, digits, manifest)
) WITHOUT ROWID;
CREATE TRIGGER index_manifest AFTER INSERT ON manifests BEGIN
    INSERT INTO manifest_index VALUES (0, {short("new.digest")}, new.rowid);
END;
"""


def manifests_among(digests: str = "SELECT value FROM json_each(?1)") -> str:
    """SQL for the rows of the manifests whose digests a query gives, without repeats, in a column `value`."""
    return (
        f"(SELECT value AS wanted FROM ({digests}))"
        f" CROSS JOIN manifest_index ON is_merged IN (0, 1) AND digits = {short('wanted')}"
        " CROSS JOIN manifests ON manifests.rowid = manifest AND digest = wanted"
    )


def has_digits_between(first: str, last: str) -> str:
    """SQL about a row of `manifests` and its `short` digest."""
    found = (
        f"SELECT manifest FROM manifest_index WHERE is_merged IN (0, 1) AND digits BETWEEN {first} AND {last}"
    )
    return f"rowid IN ({found})"


class IndexMerger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        [gathered] = connection.execute("SELECT count(*) FROM manifest_index WHERE is_merged = 0").fetchone()
        self._merged = self._last() - gathered

    def merge_if_due(self) -> None:
        """Within the caller's transaction, which must be rolled back if this fails."""
        # Each commit rewrites the gathered part, and each merge the rest. The two balance at a square root.
        if (last := self._last()) - self._merged >= GATHERED * max(1, isqrt(last >> 18)):
            gathered = "FROM manifest_index WHERE is_merged = 0"
            self._connection.execute(
                f"INSERT OR FAIL INTO manifest_index SELECT 1, digits, manifest {gathered}"
            )
            self._connection.execute(f"DELETE {gathered}")
            self._merged = last

    def _last(self) -> int:
        return int(self._connection.execute("SELECT ifnull(max(rowid), 0) FROM manifests").fetchone()[0])
