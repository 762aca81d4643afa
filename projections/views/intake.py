"""Writes the manifests of one event into the views."""

import sqlite3
from collections.abc import Mapping, Sequence

import orjson

from ledger.admission.trail import Fact, Trail
from ledger.encoding import instants
from ledger.manifests.artifacts import run_artifacts
from ledger.manifests.identity import IMPLEMENTATION_KINDS, WORKLOAD_KINDS, Manifest, manifest_digest
from ledger.manifests.primary import Primary, metric_key, primary_of
from ledger.manifests.run import RunSpec, source_of
from projections.policy.evidence import Materials, names_its_source
from projections.policy.groups import GroupKey, task_of
from projections.policy.ranks import counted_interval
from projections.policy.records import Contender
from projections.views.dossier import Dossier, ingestions_of, materials_of, protocol_marks, standing_of
from projections.views.group_book import GroupBook
from projections.views.reach import runs_awaiting
from projections.views.record_book import RecordBook
from projections.views.rows import GroupRow, ManifestRow, RunFacts, Standing, manifest_rows
from projections.views.titles import Titles, title_of

_INSERT_RUN = (
    f"INSERT INTO runs VALUES ({', '.join('?' * (len(RunFacts._fields) + 1 + len(Standing._fields)))})"
)
_NO_MATERIALS = Materials()


class Intake:
    def __init__(
        self, connection: sqlite3.Connection, trail: Trail, records: RecordBook, titles: Titles
    ) -> None:
        self._connection, self._trail, self._records, self._titles = connection, trail, records, titles
        self._groups = GroupBook(connection)
        self._facets = {tuple(facet): id_ for id_, *facet in connection.execute("SELECT * FROM facets")}
        [self._last] = connection.execute("SELECT ifnull(max(id), 0) FROM manifests").fetchone()

    def take(self, fact: Fact, manifests: Sequence[Manifest]) -> set[int]:
        """Store what is new. Returns the runs from before whose standing it may have changed."""
        carried: dict[str, Manifest] = {}
        for manifest in manifests:
            carried.setdefault(manifest_digest(manifest), manifest)
        specs = {digest: m["spec"] for digest, m in carried.items() if m["kind"] == "BenchmarkRun"}
        wanted = set(carried)
        for spec in specs.values():
            wanted.update((spec["workloadDigest"], spec["environmentDigest"]))
            if run_artifacts(spec):
                wanted.add(spec["implementationDigest"])
        known = manifest_rows(self._connection, wanted, self._trail.size)

        again = {
            d for d, manifest in carried.items() if d in known and self._retell(fact, known[d], manifest)
        }
        new = self._store(
            fact, {digest: manifest for digest, manifest in carried.items() if digest not in known}
        )
        known |= new
        reached = {known[digest].id for digest in again if digest in specs}
        if awaited := {d: row for d, row in new.items() if row.kind in WORKLOAD_KINDS | IMPLEMENTATION_KINDS}:
            self._groups.learn(awaited)
            reached |= runs_awaiting(self._connection, awaited)
        self._place(fact, {d: spec for d, spec in specs.items() if d in new or d in again}, known)
        if aliases := fact.data.get("aliases"):
            rows = [(alias, known[run].id, fact.index) for run, alias in aliases.items()]
            self._connection.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", rows)
        return reached

    def _store(self, fact: Fact, manifests: Mapping[str, Manifest]) -> dict[str, ManifestRow]:
        stored, rows = {}, []
        for digest, manifest in manifests.items():
            self._last += 1
            name, title, detail = _name(manifest), title_of(manifest["metadata"]), _detail(manifest)
            row = stored[digest] = ManifestRow(
                self._last, digest, manifest["kind"], fact.index, name, title, detail
            )
            rows.append((*row, orjson.dumps(manifest).decode()))
        self._connection.executemany("INSERT INTO manifests VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)", rows)
        return stored

    def _retell(self, fact: Fact, row: ManifestRow, manifest: Manifest) -> bool:
        """A manifest that is present is passed over. One that was taken back is ingested anew."""
        if row.kind == "BenchmarkRun":
            is_present = self._trail.is_present(ingestions_of(self._connection, self._trail, row.id))
        else:
            is_present = row.title is not None
        if not is_present:
            metadata = orjson.dumps(manifest["metadata"]).decode()
            self._connection.execute(
                "INSERT INTO reingestions VALUES (?, ?, ?)", (row.id, fact.index, metadata)
            )
            self._titles.retitle(self._trail, row.id)
        return not is_present

    def _place(self, fact: Fact, specs: Mapping[str, RunSpec], known: Mapping[str, ManifestRow]) -> None:
        """Give each run its group, and each new one its row."""
        host, placed = fact.data.get("host"), []
        natives: dict[GroupKey, bool] = {}
        for digest, spec in specs.items():
            primary = primary_of(spec)
            key = GroupKey(
                spec["workloadDigest"],
                spec["protocolDigest"],
                spec["environmentDigest"],
                metric_key(primary),
                host,
            )
            natives[key] = natives.get(key) or "sourceNative" in spec
            if known[digest].position == fact.index:
                placed.append((known[digest], spec, primary, key))
        groups = self._groups.admit(natives, fact.index, known)
        marks = {
            protocol: protocol_marks(self._trail, protocol) for protocol in {key.protocol for key in natives}
        }

        rows = []
        for manifest, spec, primary, key in placed:
            group = groups[key]
            run = self._facts(manifest, spec, primary, group)
            materials = materials_of(run, group, known) if run.has_raw_output else _NO_MATERIALS
            standing = standing_of(run, Dossier(fact, group, marks[key.protocol], materials))
            rows.append((*run, fact.index, *standing))
            if standing.score is not None:
                self._records.enter(group.id, Contender(run.observed, fact.index, run.id, standing.score))
        self._connection.executemany(_INSERT_RUN, rows)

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
