"""Writes the manifests that events carry into the views."""

import sqlite3
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import orjson

from ledger.admission.trail import Fact, Trail
from ledger.disposable import insert_rows
from ledger.encoding import instants
from ledger.manifests.artifacts import run_artifacts
from ledger.manifests.identity import IMPLEMENTATION_KINDS, WORKLOAD_KINDS, Manifest, manifest_digest
from ledger.manifests.primary import Primary, metric_key, primary_of
from ledger.manifests.run import RunSpec, source_of
from projections.policy.evidence import Materials, names_its_source
from projections.policy.groups import GroupKey, task_of
from projections.policy.ranks import counted_interval
from projections.policy.records import Contender
from projections.views.bodies import store_payloads
from projections.views.dossier import Dossier, ingestions_of, materials_of, protocol_marks, standing_of
from projections.views.group_book import Entrance, GroupBook
from projections.views.reach import runs_awaiting
from projections.views.record_book import RecordBook
from projections.views.rows import GroupRow, ManifestRow, RunFacts, manifest_rows
from projections.views.titles import Titles, title_of

_NO_MATERIALS = Materials()
_AWAITED_KINDS = WORKLOAD_KINDS | IMPLEMENTATION_KINDS


class Delivery(NamedTuple):
    fact: Fact
    manifests: Sequence[Manifest]
    payload: bytes


class _Arrival(NamedTuple):
    fact: Fact
    manifest: ManifestRow
    spec: RunSpec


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
        carried = [list(map(manifest_digest, delivery.manifests)) for delivery in deliveries]
        earlier = manifest_rows(self._connection, list(chain.from_iterable(carried)), self._trail.size)
        new: dict[str, ManifestRow] = {}
        rows, runs, payloads = [], [], {}
        reached: defaultdict[int, set[int]] = defaultdict(set)
        for (fact, manifests, payload), digests in zip(deliveries, carried, strict=True):
            for place, (digest, manifest) in enumerate(zip(digests, manifests, strict=True)):
                if digest in earlier:
                    row = earlier[digest]
                    is_anew = digests.index(digest) == place and self._retell(fact, row, manifest)
                    if is_anew and manifest["kind"] == "BenchmarkRun":
                        runs.append(_Arrival(fact, row, manifest["spec"]))
                        reached[fact.index].add(row.id)
                elif digest not in new:
                    row = new[digest] = self._row(fact, digest, manifest)
                    if manifest["kind"] == "BenchmarkRun":
                        rows.append((*row, None, place, None))
                        runs.append(_Arrival(fact, row, manifest["spec"]))
                        payloads[fact.index] = payload
                    else:
                        rows.append((*row, None, place, orjson.dumps(manifest).decode()))
            if aliases := fact.data.get("aliases"):
                self._alias(fact, aliases, ChainMap(new, earlier))
        insert_rows(self._connection, "manifests", rows)
        store_payloads(self._connection, payloads)
        self._place(runs)

        if awaited := {digest: row for digest, row in new.items() if row.kind in _AWAITED_KINDS}:
            self._groups.learn(awaited)
            for run, digest in runs_awaiting(self._connection, awaited):
                if run < awaited[digest].id:
                    reached[awaited[digest].position].add(run)
        return reached

    def _alias(self, fact: Fact, aliases: Mapping[str, str], runs: Mapping[str, ManifestRow]) -> None:
        rows = [(alias, runs[run].id, fact.index) for run, alias in aliases.items()]
        self._connection.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", rows)

    def _row(self, fact: Fact, digest: str, manifest: Manifest) -> ManifestRow:
        self._last += 1
        name, title = _name(manifest), title_of(manifest["metadata"])
        return ManifestRow(self._last, digest, manifest["kind"], fact.index, name, title, _detail(manifest))

    def _retell(self, fact: Fact, row: ManifestRow, manifest: Manifest) -> bool:
        """A manifest that is present is passed over. One that was taken back is ingested anew."""
        if row.kind == "BenchmarkRun":
            is_present = self._trail.is_present(ingestions_of(self._connection, self._trail, row.id))
        else:
            query = (
                "SELECT title NOT NULL FROM manifests WHERE id = ?"  # `row` may be from before a retelling
            )
            is_present = row.title is not None or self._connection.execute(query, (row.id,)).fetchone()[0]
        if not is_present:
            metadata = orjson.dumps(manifest["metadata"]).decode()
            self._connection.execute(
                "INSERT INTO reingestions VALUES (?, ?, ?)", (row.id, fact.index, metadata)
            )
            self._titles.retitle(self._trail, row.id)
        return not is_present

    def _place(self, arrivals: Sequence[_Arrival]) -> None:
        """Give each run its group, and each new one its row."""
        primaries = [primary_of(arrival.spec) for arrival in arrivals]
        groups = self._groups.admit(list(map(_entrance, arrivals, primaries)), self._trail.size)
        marks = {
            digest: protocol_marks(self._trail, digest) for digest in {group.protocol for group in groups}
        }
        rows = []
        for (fact, manifest, spec), primary, group in zip(arrivals, primaries, groups, strict=True):
            if manifest.position != fact.index:
                continue
            run, materials = self._facts(manifest, spec, primary, group), _NO_MATERIALS
            if run.has_raw_output:  # without it, the rest cannot raise the run's level
                known = manifest_rows(self._connection, (group.workload, run.implementation), fact.index + 1)
                materials = materials_of(run, group, known)
            standing = standing_of(run, Dossier(fact, group, marks[group.protocol], materials))
            rows.append((*run, fact.index, *standing))
            if standing.score is not None:
                self._records.enter(group.id, Contender(run.observed, fact.index, run.id, standing.score))
        insert_rows(self._connection, "runs", rows)

    def _facts(
        self, manifest: ManifestRow, spec: RunSpec, primary: Primary | None, group: GroupRow
    ) -> RunFacts:
        native, source = spec.get("sourceNative"), source_of(spec)
        facet = source, group.hardware, spec["status"]
        if facet not in self._facets:
            self._facets[facet] = self._connection.execute(
                "INSERT INTO facets VALUES (NULL, ?, ?, ?)", facet
            ).lastrowid
        return RunFacts(
            manifest.id,
            manifest.digest,
            manifest.title,
            source,
            native.get("externalId") if native else None,
            spec["status"],
            self._facets[facet],
            spec["implementationDigest"],
            spec["observedAt"],
            instants.parse(spec["observedAt"]),
            bool(run_artifacts(spec)),
            *(primary[3:] if primary else (None, None, None, None)),
            *counted_interval(primary, native is not None),
        )


def _entrance(arrival: _Arrival, primary: Primary | None) -> Entrance:
    fact, _, spec = arrival
    digests = spec["workloadDigest"], spec["protocolDigest"], spec["environmentDigest"]
    return Entrance(
        GroupKey(*digests, metric_key(primary), fact.data.get("host")), fact.index, "sourceNative" in spec
    )


def _name(manifest: Manifest) -> str:
    if manifest["kind"] == "NamedWorkload" or manifest["kind"] == "NamedImplementation":
        return manifest["spec"]["name"]
    return manifest["metadata"]["name"]


def _detail(manifest: Manifest) -> str | None:
    detail: object
    if manifest["kind"] == "ExecutionEnvironment":
        detail = manifest["spec"]["hardware"]["product"]
    elif manifest["kind"] == "WorkloadCase" or manifest["kind"] == "WorkloadSuite":
        detail = tuple(task_of(manifest["spec"]))
    elif manifest["kind"] == "NamedWorkload":
        detail = manifest["spec"]["source"], manifest["spec"].get("suite"), manifest["spec"].get("revision")
    elif manifest["kind"] == "ImplementationRevision" or manifest["kind"] == "NamedImplementation":
        detail = names_its_source(manifest)
    else:
        return None
    return orjson.dumps(detail).decode()
