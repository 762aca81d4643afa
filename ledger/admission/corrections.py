"""Rules for the events that take something out of the ranks, or take an event back."""

from ledger.admission.case import Case, Gain
from ledger.errors import Code, Rejection

WITHDRAWABLE = (
    "manifests.ingested",
    "rerun.reported",
    "run.attested",
    "run.disputed",
    "run.retracted",
    "run.superseded",
    "protocol.invalidated",
)


def retract(case: Case) -> Gain:
    _require_own_run(case, "run")
    return _once(case, "run", "run.retracted", "retracted")


def supersede(case: Case) -> Gain:
    _require_own_run(case, "run")
    _require_own_run(case, "by")
    gain = _once(case, "run", "run.superseded", "superseded")
    successors, seen = [case.data["by"]], set()
    while successors:
        successor = successors.pop()
        if successor == case.data["run"]:
            raise Rejection(
                Code.CONFLICT, "data.by: a run cannot supersede itself, directly or through others"
            )
        if successor not in seen:
            seen.add(successor)
            onward = filter(case.trail.in_force, case.trail.about(successor, "run.superseded"))
            successors += [fact.data["by"] for fact in onward]
    return gain


def invalidate_protocol(case: Case) -> Gain:
    case.manifest(case.data["protocol"], "BenchmarkProtocol", "data.protocol")
    return _once(case, "protocol", "protocol.invalidated", "invalidated")


def withdraw(case: Case) -> Gain:
    event = case.event("event")
    if not case.signer.is_admin and event.signer != case.signer.id:
        raise Rejection(Code.FORBIDDEN, "data.event: only an admin or the event's signer may withdraw it")
    if event.type not in WITHDRAWABLE:
        raise Rejection(Code.CONFLICT, f"data.event: a {event.type} event cannot be withdrawn")
    return _once(case, "event", "event.withdrawn", "withdrawn")


def _require_own_run(case: Case, name: str) -> None:
    ingestion = case.trail.carrier(case.run(name).ingestions)
    if not case.signer.is_admin and case.trail.at(ingestion.position).signer != case.signer.id:
        raise Rejection(
            Code.FORBIDDEN, f"data.{name}: only an admin or the key that ingested this run may do that"
        )


def _once(case: Case, name: str, type_: str, done: str) -> Gain:
    if earlier := case.trail.first_in_force(case.data[name], type_):
        raise Rejection(Code.CONFLICT, f"data.{name}: already {done}, at index {earlier.index}")
    return Gain()
