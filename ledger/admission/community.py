"""Rules for attestations and disputes."""

from ledger.admission.case import Case, Gain
from ledger.encoding.instants import DAY
from ledger.errors import Code, Rejection

OPEN_EVENTS_A_KEY = 20
OPEN_EVENTS_IN_ALL = 1000


def remark(case: Case) -> Gain:
    """An attestation or a dispute. Those of unregistered keys are capped by the UTC day of ledger time."""
    case.run("run")
    if case.signer.registered is None:
        day = case.at // DAY
        if case.holdings.open_events(day, case.signer.id) >= OPEN_EVENTS_A_KEY:
            raise Rejection(
                Code.RATE_LIMITED, f"signer: an unregistered key may send {OPEN_EVENTS_A_KEY} events a day"
            )
        if case.holdings.open_events(day) >= OPEN_EVENTS_IN_ALL:
            raise Rejection(
                Code.RATE_LIMITED,
                f"signer: unregistered keys have sent today's {OPEN_EVENTS_IN_ALL:,} events",
            )
    return Gain()


def resolve_dispute(case: Case) -> Gain:
    dispute = case.event("dispute")
    if dispute.type != "run.disputed":
        raise Rejection(
            Code.UNKNOWN_REFERENCE, f"data.dispute: that event is a {dispute.type}, not a dispute"
        )
    if not case.trail.in_force(dispute):
        raise Rejection(Code.CONFLICT, "data.dispute: that dispute is withdrawn or distrusted")
    if earlier := case.trail.first_in_force(dispute.id, "dispute.resolved"):
        raise Rejection(Code.CONFLICT, f"data.dispute: already resolved at index {earlier.index}")
    return Gain()
