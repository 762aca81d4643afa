"""Writes the manifests that events carry into the views."""

import sqlite3
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson

from ledger.admission.trail import Fact, Trail
from ledger.manifests.identity import IMPLEMENTATION_KINDS, WORKLOAD_KINDS
from ledger.sql import insert_rows
from projections.policy.evidence import Materials
from projections.policy.records import Contender
from projections.views.bodies import body_of
from projections.views.dossier import Dossier, ingestions_of, materials_of, protocol_marks, standing_of
from projections.views.extracts import Extract, RunSheet
from projections.views.group_book import Entrance, GroupBook
from projections.views.reach import runs_awaiting
from projections.views.record_book import RecordBook
from projections.views.rows import ManifestRow, RunFacts, manifest_rows
from projections.views.titles import Titles

_NO_MATERIALS = Materials()
_AWAITED_KINDS = WORKLOAD_KINDS | IMPLEMENTATION_KINDS

_Arrival = tuple[Fact, ManifestRow, RunSheet]


class Delivery(NamedTuple):
    fact: Fact
    extract: Extract


class Intake:
    def __init__(
        self, connection: sqlite3.Connection, trail: Trail, records: RecordBook, titles: Titles
    ) -> None:
        self._connection, self._trail, self._records, self._titles = connection, trail, records, titles
        self._groups = GroupBook(connection)
        self._facets = {tuple(facet): id_ for id_, *facet in connection.execute("SELECT * FROM facets")}
        [self._last] = connection.execute("SELECT ifnull(max(id), 0) FROM manifests").fetchone()

    def take(self, deliveries: Sequence[Delivery]) -> dict[int, set[int]]:
        """Store what is new in events that follow one another in the log, with a few statements for them all.

        Returns, for each event's index, the earlier runs whose standing it may have changed.
        """
        carried = [sheet[0] for _, extract in deliveries for sheet in extract.sheets]
        earlier = manifest_rows(self._connection, carried, self._trail.size)
        new, arrivals = self._store(deliveries, earlier)
        reached: defaultdict[int, set[int]] = defaultdict(set)
        for fact, row, _ in arrivals if earlier else ():
            if row.digest in earlier:
                reached[fact.index].add(row.id)
        self._alias(deliveries, ChainMap(new, earlier))
        self._place(arrivals)

        if awaited := {digest: row for digest, row in new.items() if row.kind in _AWAITED_KINDS}:
            self._groups.learn(awaited)
            for run, digest in runs_awaiting(self._connection, awaited):
                if run < awaited[digest].id:
                    reached[awaited[digest].position].add(run)
        return reached

    def _store(
        self, deliveries: Sequence[Delivery], earlier: Mapping[str, ManifestRow]
    ) -> tuple[dict[str, ManifestRow], list[_Arrival]]:
        """Returns the new manifests, and the runs that are new or ingested anew."""
        new: dict[str, ManifestRow] = {}
        rows, arrivals, payloads = [], [], {}
        for fact, extract in deliveries:
            for place, (digest, kind, name, title, detail, content) in enumerate(extract.sheets):
                body = content if isinstance(content, str) else None
                if row := earlier.get(digest):
                    if self._is_present(row):
                        continue
                    self._retell(row, fact, body_of(body, extract.payload, place)["metadata"])
                elif digest in new:
                    continue
                else:
                    self._last += 1
                    row = new[digest] = ManifestRow(self._last, digest, kind, fact.index, name, title, detail)
                    rows.append((*row, None, place, body))
                if not isinstance(content, str):
                    arrivals.append((fact, row, content))
                    payloads[fact.index] = extract.payload
        insert_rows(self._connection, "manifests", rows)
        insert_rows(self._connection, "payloads", list(payloads.items()))
        return new, arrivals

    def _is_present(self, row: ManifestRow) -> bool:
        """A manifest that is present is passed over. One that was taken back is ingested anew."""
        if row.kind == "BenchmarkRun":
            return self._trail.is_present(ingestions_of(self._connection, self._trail, row.id))
        query = "SELECT title NOT NULL FROM manifests WHERE id = ?"  # `row` may be from before a retelling
        return row.title is not None or bool(self._connection.execute(query, (row.id,)).fetchone()[0])

    def _retell(self, row: ManifestRow, fact: Fact, metadata: object) -> None:
        values = row.id, fact.index, orjson.dumps(metadata).decode()
        self._connection.execute("INSERT INTO reingestions VALUES (?, ?, ?)", values)
        self._titles.retitle(self._trail, row.id)

    def _alias(self, deliveries: Sequence[Delivery], runs: Mapping[str, ManifestRow]) -> None:
        rows = [
            (alias, runs[run].id, fact.index)
            for fact, _ in deliveries
            for run, alias in fact.data.get("aliases", {}).items()
        ]
        self._connection.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", rows)

    def _place(self, arrivals: Sequence[_Arrival]) -> None:
        """Give each run its group, and each new one its row."""
        entrances: list[Entrance] = [
            ((*key, fact.data.get("host")), fact.index, is_native)
            for fact, _, (key, is_native, _) in arrivals
        ]
        groups = self._groups.admit(entrances, self._trail.size)
        marks = {
            digest: protocol_marks(self._trail, digest) for digest in {group.protocol for group in groups}
        }
        rows = []
        for (fact, manifest, (_, _, facts)), group in zip(arrivals, groups, strict=True):
            if manifest.position != fact.index:
                continue
            facet = facts[0], group.hardware, facts[2]
            facet_id = self._facets.get(facet) or self._new_facet(facet)
            run, materials = (
                RunFacts(manifest.id, facet_id, manifest.digest, manifest.title, *facts),
                _NO_MATERIALS,
            )
            if run.has_raw_output:  # without it, the rest cannot raise the run's level
                known = manifest_rows(self._connection, (group.workload, run.implementation), fact.index + 1)
                materials = materials_of(run, group, known)
            standing = standing_of(run, Dossier(fact, group, marks[group.protocol], materials))
            rows.append((*run, fact.index, *standing))
            if standing.score is not None:
                self._records.enter(group.id, Contender(run.observed, fact.index, run.id, standing.score))
        insert_rows(self._connection, "runs", rows)

    def _new_facet(self, facet: tuple[str | None, str, str]) -> int:
        self._facets[facet] = facet_id = len(self._facets) + 1
        self._connection.execute("INSERT INTO facets VALUES (?, ?, ?, ?)", (facet_id, *facet))
        return facet_id
