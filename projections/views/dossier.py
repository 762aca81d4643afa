"""Gathers what the log says about one run, and lets the policy judge it.

The projector stores the result. A query about the past, or about an event that is only supposed, asks
the same questions of a shorter or a longer trail.
"""

import sqlite3
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ledger.admission.trail import Fact, Ingestion, Trail
from ledger.answers.base import State
from ledger.encoding import instants
from ledger.manifests.identity import IMPLEMENTATION_KINDS, WORKLOAD_KINDS
from ledger.manifests.primary import primary_of
from ledger.sql import is_digest, json_list
from projections.policy.counting import Bar, JudgedRerun, dependence, with_displaced_barred
from projections.policy.direction import score_of
from projections.policy.evidence import Materials, evidence_of, is_contested, is_refuted
from projections.policy.freshness import last_seen
from projections.policy.groups import group_id
from projections.policy.outcomes import outcome_of, ratio_of
from projections.policy.state import ineligibility, state_of
from projections.views.rows import (
    GroupRow,
    ManifestRow,
    RunFacts,
    RunRow,
    Standing,
    group_rows,
    manifest_rows,
    run_row,
)

_RUNS_AT_ONCE = 1024
_LISTED = "(SELECT value FROM json_each(?1))"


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
    [dossier] = _dossiers_of(connection, trail, [row])
    return dossier


def judged_afresh(
    connection: sqlite3.Connection, trail: Trail, runs: Collection[int]
) -> Iterator[list[tuple[RunRow, Standing]]]:
    """These runs as they are stored, each with the standing that `trail` gives it. In order, some at a time."""
    query, ordered = f"SELECT * FROM runs WHERE id IN {_LISTED} ORDER BY id", sorted(runs)
    for start in range(0, len(ordered), _RUNS_AT_ONCE):
        rows = list(
            map(run_row, connection.execute(query, (json_list(ordered[start : start + _RUNS_AT_ONCE]),)))
        )
        dossiers = _dossiers_of(connection, trail, rows)
        yield [(row, standing_of(row.facts, dossier)) for row, dossier in zip(rows, dossiers, strict=True)]


def ingestions_of(connection: sqlite3.Connection, trail: Trail, manifest: int) -> list[Ingestion]:
    return _ingestions_of(connection, trail, [manifest])[manifest]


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


def _dossiers_of(connection: sqlite3.Connection, trail: Trail, rows: Sequence[RunRow]) -> Iterator[Dossier]:
    """A few statements gather for all the runs, since one event may reach a great many."""
    groups = group_rows(connection, {row.standing.group_id for row in rows})
    ingestions = _ingestions_of(connection, trail, [row.facts.id for row in rows])
    said_of = trail.about_each([row.facts.digest for row in rows])
    named = {group.workload for group in groups.values()} | {row.facts.implementation for row in rows}
    known = manifest_rows(connection, named, trail.size)
    by_protocol = {digest: protocol_marks(trail, digest) for digest in {g.protocol for g in groups.values()}}
    for run, _, standing in rows:
        group, carrier = groups[standing.group_id], trail.carrier(ingestions[run.id])
        ingestion, said = trail.at(carrier.position), said_of.get(run.digest, [])
        if carrier.host != group.host:
            query = f"SELECT * FROM groups WHERE {is_digest('digest')}"
            under_its_host = group_id(group.key._replace(host=carrier.host))
            group = GroupRow._make(connection.execute(query, (under_its_host,)).fetchone())
        marks = _own_marks(trail, ingestion, said) | by_protocol[group.protocol]
        reruns = [
            _judged(trail, run, group, ingestion, fact) for fact in said if fact.type == "rerun.reported"
        ]
        yield Dossier(ingestion, group, marks, materials_of(run, group, known), with_displaced_barred(reruns))


def _ingestions_of(
    connection: sqlite3.Connection, trail: Trail, manifests: Collection[int]
) -> Mapping[int, list[Ingestion]]:
    found: defaultdict[int, list[Ingestion]] = defaultdict(list)
    for manifest, position in connection.execute(
        f"SELECT id, position FROM manifests WHERE id IN {_LISTED} UNION ALL"
        f" SELECT manifest, position FROM reingestions WHERE manifest IN {_LISTED} AND position < ?2",
        (json_list(manifests), trail.size),
    ):
        insort(found[manifest], Ingestion(position, trail.at(position).data.get("host")))
    return found


def _own_marks(trail: Trail, ingestion: Fact, said: Sequence[Fact]) -> dict[State, Fact]:
    in_force = {fact.type: fact for fact in reversed(said) if trail.in_force(fact)}
    is_distrusted = trail.is_distrusted(ingestion)
    causes: dict[State, Fact | None] = {
        "distrusted": trail.about(ingestion.signer, "key.revoked")[-1] if is_distrusted else None,
        "withdrawn": trail.withdrawal_of(ingestion),
        "retracted": in_force.get("run.retracted"),
        "superseded": in_force.get("run.superseded"),
    }
    return {state: fact for state, fact in causes.items() if fact}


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
