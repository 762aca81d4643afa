"""Publishing to a ledger and reading from it. The names exported here are public; the modules are not."""

from ledger.client.asynchronous import AsyncClient
from ledger.client.drafts import Draft, SignedEvent, Submission
from ledger.client.event_files import EventFile, read_events
from ledger.client.harness import measured, rerun_of
from ledger.client.packing import Bundle, pack
from ledger.client.synchronous import Client
from ledger.errors import LedgerError, NotFoundError, Rejection, UnreachableError
from ledger.signing.keys import SigningKey
from ledger.tlog.errors import VerificationError

__all__ = [
    "AsyncClient",
    "Bundle",
    "Client",
    "Draft",
    "EventFile",
    "LedgerError",
    "NotFoundError",
    "Rejection",
    "SignedEvent",
    "SigningKey",
    "Submission",
    "UnreachableError",
    "VerificationError",
    "measured",
    "pack",
    "read_events",
    "rerun_of",
]
