"""Rules version 1, from the key onward: key, role, content."""

from collections.abc import Callable
from typing import NamedTuple

from ledger.admission import community, corrections, governance, ingestion, reruns
from ledger.admission.case import Case, Gain, Holdings
from ledger.admission.keys import Key
from ledger.admission.trail import Trail
from ledger.encoding import instants
from ledger.errors import Code, Rejection
from ledger.events.inspection import Event
from ledger.events.types import Role

_ISSUED_AHEAD = 5 * instants.MINUTE


class Rule(NamedTuple):
    content: Callable[[Case], Gain | None]
    roles: tuple[Role, ...] = ()  # any one suffices; where there are none, the content decides
    is_open: bool = False  # to unregistered keys, while the policy has openAttestations


def _refuse_second_creation(case: Case) -> None:
    raise Rejection(Code.CONFLICT, "type: this ledger exists already")


RULES = {
    "ledger.created": Rule(_refuse_second_creation, ("owner",)),
    "key.registered": Rule(governance.register_key, ("admin",)),
    "key.revoked": Rule(governance.revoke_key),
    "policy.changed": Rule(governance.change_policy, ("admin",)),
    "source.described": Rule(governance.describe_source, ("admin", "producer")),
    "manifests.ingested": Rule(ingestion.ingest, ("producer",)),
    "rerun.reported": Rule(reruns.report_rerun, ("runner", "producer")),
    "run.attested": Rule(community.remark, is_open=True),
    "run.disputed": Rule(community.remark, is_open=True),
    "dispute.resolved": Rule(community.resolve_dispute, ("admin",)),
    "run.retracted": Rule(corrections.retract),
    "run.superseded": Rule(corrections.supersede),
    "protocol.invalidated": Rule(corrections.invalidate_protocol, ("admin",)),
    "event.withdrawn": Rule(corrections.withdraw, is_open=True),
}


def judge(event: Event, at: int, trail: Trail, holdings: Holdings) -> Gain | None:
    """What `event` would bring as the next entry; None if nothing new. Raises Rejection, changes nothing."""
    if trail.size == 0:
        return _judge_creation(event, at)
    signer, rule = trail.key(event.signer), RULES.get(event.type)
    if signer.revoked is not None:
        raise Rejection(Code.REVOKED_KEY, f"signer: {signer.id} was revoked at index {signer.revoked}")
    if signer.registered is None and not (rule and rule.is_open and trail.policy["openAttestations"]):
        raise Rejection(Code.UNKNOWN_KEY, f"signer: {signer.id} is not registered; an admin can register it")
    if rule and rule.roles and not _has_any(signer, rule.roles):
        raise Rejection(
            Code.FORBIDDEN,
            f"signer: {event.type} needs the role {' or '.join(rule.roles)};"
            f" this key is {', '.join(sorted(signer.roles)) or 'without a role'}",
        )
    _check_form(event, at)
    assert rule  # an unknown type is a fault of form
    return rule.content(Case(trail, holdings, at, signer, event.data, event.outlines))


def _judge_creation(event: Event, at: int) -> Gain:
    if event.type != "ledger.created":
        raise Rejection(Code.UNKNOWN_KEY, "type: a ledger begins with ledger.created")
    _check_form(event, at)
    if not event.data["logKey"].startswith(event.ledger + "+"):
        raise Rejection(Code.MALFORMED, "data.logKey: must be a verifier key named after the ledger's origin")
    return Gain()


def _check_form(event: Event, at: int) -> None:
    if event.fault:
        raise event.fault
    if event.issued > at + _ISSUED_AHEAD:
        raise Rejection(
            Code.FUTURE_TIME,
            f"issuedAt: over 5 minutes after the ledger's time, {instants.spell(at)}; check the signer's clock",
        )


def _has_any(key: Key, roles: tuple[Role, ...]) -> bool:
    return not key.roles.isdisjoint(roles) or ("admin" in roles and key.is_admin)
