"""Entries, the leaves of the log: `{"at":"<time sequenced>","event":<envelope>}`."""

import re
from functools import lru_cache
from typing import NamedTuple, cast

import orjson

from ledger.encoding import instants
from ledger.errors import Code, Rejection
from ledger.events.envelope import Envelope
from ledger.events.types import Payload

_HEAD = re.compile(rb'\{"at":"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)","event":')


class Entry(NamedTuple):
    at: int
    envelope: Envelope
    payload: Payload


def spell_entry(at: int, envelope: bytes) -> bytes:
    return b'{"at":"%b","event":%b}' % (_spelled(at), envelope)


def split_entry(entry: bytes) -> tuple[int, bytes]:
    """The time and the still unchecked envelope."""
    head = _HEAD.match(entry)
    if head and entry.endswith(b"}"):
        try:
            return instants.parse(head[1].decode()), entry[head.end() : -1]
        except ValueError:
            pass
    raise Rejection(
        Code.MALFORMED, 'entry: must be {"at":"<UTC time to the millisecond>","event":<envelope>}'
    )


def read_entry(entry: bytes) -> Entry:
    """Open an entry that was admitted before. For one that may not have been, use `inspect_entry`."""
    at, spelled = split_entry(entry)
    envelope = Envelope.parse(spelled)
    return Entry(at, envelope, cast(Payload, orjson.loads(envelope.payload)))


@lru_cache(1)
def _spelled(at: int) -> bytes:
    """Events that are admitted together share their time."""
    return instants.spell(at).encode()
