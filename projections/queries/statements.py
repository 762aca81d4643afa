"""Events as they are shown on a run: reruns, attestations, disputes and corrections."""

import sys
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ledger.admission.trail import Fact
from ledger.answers.base import State
from ledger.answers.runs import Attestation, Correction, Dispute, PrimaryMeasurement, Rerun, Resolution
from ledger.encoding import instants
from ledger.encoding.canonical import as_doubles
from ledger.manifests.identity import manifest_digest
from ledger.manifests.primary import primary_of
from projections.policy.counting import JudgedRerun
from projections.queries.differences import differences
from projections.queries.snapshot import Snapshot
from projections.views.bodies import manifest_body

_FREE_TEXT = ("note", "detail", "evidenceUrl", "environment", "reason")


def signed(snapshot: Snapshot, fact: Fact) -> dict[str, Any]:
    """The fields of `Signed`."""
    key = snapshot.trail.key(fact.signer)
    return {
        "event": fact.id,
        "index": fact.index,
        "at": instants.spell(fact.at),
        "signer": fact.signer,
        "signer_name": key.name,
        "operator": key.operator,
    }


def free_text(snapshot: Snapshot, fact: Fact) -> Mapping[str, str]:
    """The event's own words, unless it is withdrawn by now."""
    if snapshot.latest.withdrawal_of(fact):
        return {}
    return {field: fact.data[field] for field in _FREE_TEXT if field in fact.data}


def rerun_of(snapshot: Snapshot, judged: JudgedRerun, claimed_on: Mapping[str, Any]) -> Rerun:
    run = judged.fact.data["run"]
    digest, primary = run["spec"]["environmentDigest"], primary_of(run["spec"])
    environment = manifest_body(snapshot.connection, snapshot.manifests({digest})[digest].id)
    return Rerun(
        **_statement(snapshot, judged.fact),
        digest=manifest_digest(run),
        host=judged.host,
        status=run["spec"]["status"],
        primary=PrimaryMeasurement(**as_doubles(primary._asdict())) if primary else None,
        observed_at=run["spec"]["observedAt"],
        outcome=judged.outcome,
        ratio=None if judged.ratio is None else float(min(judged.ratio, Fraction(sys.float_info.max))),
        counts=judged.bar is None,
        not_counted=judged.bar,
        differences=differences(claimed_on["spec"], environment["spec"]),
    )


def attestation_of(snapshot: Snapshot, fact: Fact) -> Attestation:
    text = free_text(snapshot, fact)
    return Attestation(
        **_statement(snapshot, fact),
        kind=fact.data["kind"],
        note=text.get("note"),
        evidence_url=text.get("evidenceUrl"),
        observed_ns=as_doubles(fact.data.get("observedNs")),
        environment=text.get("environment"),
    )


def dispute_of(snapshot: Snapshot, fact: Fact) -> Dispute:
    text, ruling = free_text(snapshot, fact), snapshot.trail.first_in_force(fact.id, "dispute.resolved")
    return Dispute(
        **_statement(snapshot, fact),
        reason=fact.data["reason"],
        detail=text.get("detail"),
        evidence_url=text.get("evidenceUrl"),
        resolution=Resolution(
            **signed(snapshot, ruling), outcome=ruling.data["outcome"], note=ruling.data["note"]
        )
        if ruling
        else None,
    )


def correction_of(snapshot: Snapshot, state: State, fact: Fact) -> Correction:
    reason = free_text(snapshot, fact).get("reason")
    return Correction(**signed(snapshot, fact), state=state, reason=reason, by=fact.data.get("by"))


def _statement(snapshot: Snapshot, fact: Fact) -> dict[str, Any]:
    trail = snapshot.trail
    force = {"withdrawn": trail.withdrawal_of(fact) is not None, "distrusted": trail.is_distrusted(fact)}
    return signed(snapshot, fact) | force
