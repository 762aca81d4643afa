import asyncio
import base64
import json
from contextlib import closing

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.admission.inspection import inspect, inspect_all, inspect_entry
from ledger.admission.inspection_pool import InspectionPool
from ledger.errors import Rejection, UnreachableError
from ledger.events.entry import read_entry, spell_entry
from ledger.events.envelope import Envelope, sign_event
from tests.support.events import ORIGIN, START, ingestion, key_of, run

ENVELOPE = sign_event(key_of(1), ORIGIN, "manifests.ingested", ingestion(run(title="~~~???")), START)
RAW = ENVELOPE.spell()


def respelled(**fields):
    return json.dumps(json.loads(RAW) | fields, indent=2).encode()


def test_any_spelling_is_the_same_event_and_is_logged_in_one():
    payload, sig = (
        base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (ENVELOPE.payload, ENVELOPE.signature)
    )
    event = inspect(
        respelled(payload=payload, signatures=[{"sig": sig, "keyid": key_of(1).id, "x": 1}], extra=[])
    )
    assert (event.id, event.envelope) == (ENVELOPE.id, RAW)


def test_an_entry_in_any_other_spelling_is_refused():
    assert read_entry(spell_entry(START, RAW))[:2] == (START, ENVELOPE)
    with pytest.raises(Rejection, match="fixed spelling"):
        inspect_entry(spell_entry(START, respelled()))


def test_the_largest_payload_fits_a_tile_entry():
    assert len(spell_entry(START, Envelope.sign(key_of(1), b" " * 44 * 1024).spell())) < 2**16


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"[]", "MALFORMED: envelope"),
        (respelled(payloadType="application/json"), "MALFORMED: payloadType"),
        (respelled(payload="!!"), "MALFORMED: payload: must be a base64"),
        (
            respelled(signatures=json.loads(RAW)["signatures"] * 2),
            "MALFORMED: signatures: must hold exactly one",
        ),
        (
            respelled(signatures=[{"keyid": key_of(1).id + "\n", "sig": ""}]),
            r"MALFORMED: signatures\[0\].keyid",
        ),
        (ENVELOPE._replace(public_key=key_of(2).public_key).spell(), "BAD_SIGNATURE"),
        (ENVELOPE._replace(payload=ENVELOPE.payload + b" ").spell(), "BAD_SIGNATURE"),
        (Envelope.sign(key_of(1), b'{"ledger":"x"}').spell(), "MALFORMED: payload.type: is required"),
        (Envelope.sign(key_of(1), b" " * (44 * 1024 + 1)).spell(), "TOO_LARGE: payload: 45,057 bytes"),
    ],
    ids=range(9),
)
def test_refusals(raw, message):
    with pytest.raises(Rejection, match=f"^{message}"):
        inspect(raw)


def splices(original):
    pieces = st.binary(max_size=4) | st.sampled_from(
        [b'"', b"null", b"{}", b"[]", b"-1", b"1e400", b"\\u0000", b"9" * 30]
    )
    return st.builds(
        lambda at, cut, piece: original[:at] + piece + original[at + cut :],
        st.integers(0, len(original)),
        st.integers(0, 12),
        pieces,
    )


@settings(max_examples=400)
@given(splices(RAW))
def test_a_damaged_envelope_is_refused_or_still_the_same_event(raw):
    [result] = inspect_all([raw])
    assert isinstance(result, Rejection) or result.envelope == RAW


@settings(max_examples=400)
@given(splices(ENVELOPE.payload))
def test_any_signed_payload_gets_an_answer_that_can_be_sent(payload):
    [result] = inspect_all([Envelope.sign(key_of(1), payload).spell()])
    fault = result if isinstance(result, Rejection) else result.fault
    assert len(fault.message.encode()) < 2000 if fault else len(result.outlines) == 3


@settings(max_examples=400)
@given(splices(RAW))
def test_the_shortcut_for_the_fixed_spelling_agrees_with_the_parser(raw):
    def outcome(spelled):
        try:
            return Envelope.parse(spelled)
        except Rejection as rejection:
            return rejection.code

    assert outcome(raw) == outcome(b" " + raw)


def test_workers_give_the_same_answers_in_order_and_only_small_events_start_the_last(monkeypatch):
    def signed(runs):
        return sign_event(key_of(1), ORIGIN, "manifests.ingested", ingestion(*map(run, runs)), START).spell()

    def inspected(envelopes):
        return repr([event for inspect in pool.split(envelopes) for event in asyncio.run(inspect())])

    def workers():
        return set(psutil.Process().children()) - others

    monkeypatch.setattr("os.cpu_count", lambda: 2)
    large, small = [signed(range(1, 40))] * 20, [signed([n]) for n in range(300)]
    small[150:152] = b"garbage", respelled()
    others = set(psutil.Process().children())
    with closing(InspectionPool()) as pool:
        assert inspected(large) == repr(inspect_all(large))
        [first] = workers()
        first.kill()
        with pytest.raises(UnreachableError, match="safe to send again"):
            inspected(large)
        assert inspected(small) == repr(inspect_all(small))
        assert len(workers()) == 2
    assert not workers()
