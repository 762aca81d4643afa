"""Whose metadata a manifest shows, and the search index that follows from it."""

import sqlite3

import orjson

from ledger.admission.trail import Fact, Trail
from ledger.manifests.fields import Metadata
from projections.views.reach import CARRIED, facts_toggled


def title_of(metadata: Metadata) -> str:
    return metadata.get("title") or metadata["name"]


class Titles:
    """New runs enter the search index together, at the end of a batch, which is several times cheaper."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._indexed = self._last_run()

    def index_new_runs(self) -> None:
        query = "INSERT INTO search (rowid, words) SELECT id, words FROM run_words WHERE id > ?"
        self._connection.execute(query, (self._indexed,))
        self._indexed = self._last_run()

    def follow(self, trail: Trail, fact: Fact) -> None:
        """Hide or show again the metadata of the events whose withdrawal `fact` may have changed."""
        for toggled in facts_toggled(self._connection, trail, fact):
            if fact.type == "key.revoked":
                self.follow(trail, toggled)
            elif toggled.type in ("manifests.ingested", "rerun.reported"):
                for [manifest] in self._connection.execute(CARRIED, (toggled.index,)).fetchall():
                    self.retitle(trail, manifest)

    def retitle(self, trail: Trail, manifest: int) -> None:
        """The first metadata stays, unless its event is withdrawn. With none left, only the name is shown."""
        tellings = self._connection.execute(
            "SELECT position, json_extract(body, '$.metadata') FROM manifests WHERE id = ?1"
            " UNION ALL SELECT position, metadata FROM reingestions WHERE manifest = ?1 ORDER BY position",
            (manifest,),
        ).fetchall()
        shown = next(
            (told for position, told in tellings if not trail.withdrawal_of(trail.at(position))), None
        )
        title = title_of(orjson.loads(shown)) if shown else None
        first = tellings[0][1]
        metadata = shown or orjson.dumps({"name": orjson.loads(first)["name"]}).decode()

        words = "id, words FROM run_words WHERE id = ?1 AND id <= ?2"
        execute = self._connection.execute
        execute(
            f"INSERT INTO search (search, rowid, words) SELECT 'delete', {words}", (manifest, self._indexed)
        )
        execute(
            "UPDATE manifests SET title = ?, metadata = nullif(?, ?) WHERE id = ?",
            (title, metadata, first, manifest),
        )
        execute("UPDATE runs SET title = ? WHERE id = ?", (title, manifest))
        execute(f"INSERT INTO search (rowid, words) SELECT {words}", (manifest, self._indexed))

    def _last_run(self) -> int:
        return int(self._connection.execute("SELECT ifnull(max(id), 0) FROM runs").fetchone()[0])
