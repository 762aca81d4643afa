"""Gathers what the log says about one run, and lets the policy judge it.

The projector stores the result. A query about the past, or about an event that is only supposed, asks
the same questions of a shorter or a longer trail.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ledger.admission.trail import Fact, Ingestion, Trail
from ledger.answers.base import State
from ledger.disposable import is_digest
from ledger.encoding import instants
from ledger.manifests.identity import IMPLEMENTATION_KINDS, WORKLOAD_KINDS
from ledger.manifests.primary import primary_of
from projections.policy.counting import Bar, JudgedRerun, dependence, with_displaced_barred
from projections.policy.direction import score_of
from projections.policy.evidence import Materials, evidence_of, is_contested, is_refuted
from projections.policy.freshness import last_seen
from projections.policy.groups import group_id
from projections.policy.outcomes import outcome_of, ratio_of
from projections.policy.state import ineligibility, state_of
from projections.views.rows import GroupRow, ManifestRow, RunFacts, RunRow, Standing, group_row, manifest_rows


class Dossier(NamedTuple):
    ingestion: Fact
    group: GroupRow
    marks: Mapping[State, Fact]  # each state that applies, with the event behind it
    materials: Materials
    reruns: Sequence[JudgedRerun] = ()


def standing_of(run: RunFacts, dossier: Dossier) -> Standing:
    ingestion, group, marks, materials, reruns = dossier
    direction = group.direction
    undirected = run.value is not None and direction is None
    reasons = ineligibility(run.status, marks, refuted=is_refuted(reruns), undirected=undirected)
    return Standing(
        ingestion.index,
        ingestion.signer,
        group.id,
        state_of(marks),
        evidence_of(materials, reruns),
        is_contested(reruns),
        " ".join(reasons),
        score_of(run.value, direction) if run.value and direction and not reasons else None,
        last_seen(run.observed, reruns),
    )


def dossier_of(connection: sqlite3.Connection, trail: Trail, row: RunRow) -> Dossier:
    run, group = row.facts, group_row(connection, row.standing.group_id)
    carrier = trail.carrier(ingestions_of(connection, trail, run.id))
    ingestion = trail.at(carrier.position)
    if carrier.host != group.host:
        query = f"SELECT * FROM groups WHERE {is_digest('digest')}"
        group = GroupRow._make(
            connection.execute(query, (group_id(group.key._replace(host=carrier.host)),)).fetchone()
        )

    said = trail.about(run.digest)
    in_force = {fact.type: fact for fact in reversed(said) if trail.in_force(fact)}
    causes: dict[State, Fact | None] = {
        "distrusted": trail.about(ingestion.signer, "key.revoked")[-1]
        if trail.is_distrusted(ingestion)
        else None,
        "withdrawn": trail.withdrawal_of(ingestion),
        "retracted": in_force.get("run.retracted"),
        "superseded": in_force.get("run.superseded"),
    }
    marks = {state: fact for state, fact in causes.items() if fact} | protocol_marks(trail, group.protocol)
    known = manifest_rows(connection, {group.workload, run.implementation}, trail.size)
    reruns = [_judged(trail, run, group, ingestion, fact) for fact in said if fact.type == "rerun.reported"]
    return Dossier(ingestion, group, marks, materials_of(run, group, known), with_displaced_barred(reruns))


def ingestions_of(connection: sqlite3.Connection, trail: Trail, manifest: int) -> list[Ingestion]:
    positions = connection.execute(
        "SELECT position FROM manifests WHERE id = ?1"
        " UNION ALL SELECT position FROM reingestions WHERE manifest = ?1 AND position < ?2",
        (manifest, trail.size),
    )
    return [Ingestion(position, trail.at(position).data.get("host")) for [position] in sorted(positions)]


def protocol_marks(trail: Trail, protocol: str) -> dict[State, Fact]:
    invalidation = trail.first_in_force(protocol, "protocol.invalidated")
    return {"invalidated": invalidation} if invalidation else {}


def materials_of(run: RunFacts, group: GroupRow, known: Mapping[str, ManifestRow]) -> Materials:
    """A run may name any digest as its workload or implementation; only one of the right kind is that."""
    workload, implementation = known.get(group.workload), known.get(run.implementation)
    if implementation and implementation.kind not in IMPLEMENTATION_KINDS:
        implementation = None
    return Materials(
        workload is not None and workload.kind in WORKLOAD_KINDS,
        implementation is not None,
        implementation is not None and implementation.details(),
        run.has_raw_output,
    )


def _judged(trail: Trail, run: RunFacts, group: GroupRow, ingestion: Fact, fact: Fact) -> JudgedRerun:
    spec, runner = fact.data["run"]["spec"], trail.key(fact.signer, fact.index)
    assert run.value is not None  # only a passed run is ever rerun
    primary = primary_of(spec) if spec["status"] == "passed" else None
    ratio = ratio_of(run.value, primary.value) if primary else None
    bar: Bar | None
    if trail.withdrawal_of(fact):
        bar = "WITHDRAWN"
    elif trail.is_distrusted(fact):
        bar = "DISTRUSTED"
    else:
        bar = dependence(runner, trail.key(ingestion.signer), trail.at(0).data["operator"])
    outcome = outcome_of(spec["status"], ratio, run.value, group.unit, trail.policy)
    observed = instants.parse(spec["observedAt"])
    return JudgedRerun(fact, runner.operator, fact.data["host"], observed, ratio, outcome, bar)
