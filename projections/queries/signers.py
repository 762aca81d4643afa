"""Filters by signer."""

from ledger.admission.keys import Key
from ledger.errors import NotFoundError
from ledger.events.types import EventType
from projections.queries.references import find_key
from projections.queries.snapshot import Snapshot


def signer_named(snapshot: Snapshot, ref: str) -> str:
    """A key's id, from a prefix of it too. What names no key stays as it is, and so matches nothing."""
    try:
        return find_key(snapshot, ref)
    except NotFoundError:
        return ref


def registered_keys(snapshot: Snapshot) -> list[Key]:
    """With the founder's, and those that were revoked since."""
    events = snapshot.events
    registered = (event.data["key"] for event in events.of_type(EventType.KEY_REGISTERED))
    return [events.key(key) for key in {events.at(0).signer, *registered}]
