"""Events that are admitted together get the verdicts that they would get one by one."""

import random
import sqlite3
from contextlib import closing

import pytest
from more_itertools import chunked

from ledger.admission.inspection import inspect_all
from ledger.admission.state import Admission
from ledger.events.envelope import sign_event
from ledger.events.types import DEFAULT_POLICY
from tests.support.events import ORIGIN, START, digest, environment, ingestion, key_of, protocol, rerun, run

OWNER, PRODUCER = key_of(1), key_of(2)


def signed(type_, data, key=OWNER):
    return sign_event(key, ORIGIN, type_, data, START)


def founding(rules):
    created = {"logKey": f"{ORIGIN}+00+AA", "name": "test", "operator": "keeper"}
    producer = {"key": PRODUCER.id, "name": "lab", "operator": "lab", "roles": ["producer", "runner"]}
    return [
        signed("ledger.created", created | {"policy": DEFAULT_POLICY | {"rules": rules}}),
        signed("key.registered", producer),
    ]


def entangled(draw, envelopes):
    """An event that is likely to repeat, need or undo one of the few just before it."""
    near = len(envelopes) // 6
    place = environment(software={"driver": str(near // 3 + draw.randrange(2))})
    claim = run(1 + near + draw.randrange(3), on=place)
    carried = draw.choice([[claim], [claim, place], [claim, place, protocol()], [place, protocol()]])
    more = draw.choice(
        [{}, {}, {"host": "other"}, {"aliases": {digest(claim): f"id-{near + draw.randrange(2)}"}}]
    )
    more["provenance"] = {"fileDigest": digest(run(draw.randrange(1, 9)))}
    recent = draw.choice(envelopes[-5:])
    choices = {
        signed("manifests.ingested", {"manifests": carried, **more}, draw.choice([OWNER, PRODUCER])): 30,
        recent: 4,
        signed("event.withdrawn", {"event": recent.id, "reason": "sent in error"}): 4,
        signed("run.retracted", {"run": digest(claim), "reason": "wrong"}): 2,
        signed("rerun.reported", rerun(claim, 5, on=place), PRODUCER): 2,
    }
    return draw.choices(list(choices), list(choices.values()))[0]


def admitted(path, groups):
    """The verdicts, and the tables after a save. Only events in a list are expected."""
    verdicts = []
    with closing(Admission(path, ORIGIN)) as admission:
        for group in groups:
            with admission.expecting(group if isinstance(group, list) else ()):
                verdicts += [admission.admit(event, START) for event in group]
        admission.save(b"root")
    with closing(sqlite3.connect(path)) as tables:
        return verdicts, list(tables.iterdump())


@pytest.mark.parametrize("rules", [1, 2])
def test_the_verdicts_and_the_tables_are_the_same(tmp_path, rules):
    draw, envelopes = random.Random(rules), founding(rules)
    while len(envelopes) < 400:
        envelopes.append(entangled(draw, envelopes))
    revocation = {"key": PRODUCER.id, "reason": "lost", "distrustFrom": 2}
    envelopes.insert(330, signed("key.revoked", revocation))
    events = inspect_all([*(envelope.spell() for envelope in envelopes), b"garbage"])

    verdicts, _ = alone = admitted(tmp_path / "alone.db", [tuple(events)])
    outcomes = {verdict.code or verdict.status for verdict in verdicts}
    assert outcomes >= {"accepted", "duplicate", "unchanged", "CONFLICT", "UNKNOWN_REFERENCE", "REVOKED_KEY"}
    for size in (1, 3, 32, 500):
        assert admitted(tmp_path / f"{size}.db", chunked(events, size)) == alone


def test_ingestions_share_their_statements(tmp_path):
    first = [*founding(2), signed("manifests.ingested", ingestion())]
    later = [signed("manifests.ingested", ingestion(run(ns))) for ns in range(1, 33)]
    first, later = (inspect_all([envelope.spell() for envelope in some]) for some in (first, later))
    statements = set()
    with closing(Admission(tmp_path / "admission.db", ORIGIN)) as admission:
        assert {admission.admit(event, START).status for event in first} == {"accepted"}
        admission._connection.set_trace_callback(statements.add)
        with admission.expecting(later):
            assert {admission.admit(event, START).status for event in later} == {"accepted"}
    assert len(statements) < 10


def test_a_manifest_that_was_withdrawn_is_new_only_once_more(tmp_path):
    first, *again = (signed("manifests.ingested", ingestion(host=host)) for host in "abc")
    withdrawal = signed("event.withdrawn", {"event": first.id, "reason": "sent in error"})
    events = inspect_all([envelope.spell() for envelope in (*founding(2), first, withdrawal, *again)])
    verdicts, _ = admitted(tmp_path / "admission.db", [events])
    assert [verdict.status for verdict in verdicts[-2:]] == ["accepted", "unchanged"]
