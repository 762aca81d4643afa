"""What the views keep of an event is the same, whether it came from inspection or from the log."""

import sqlite3
from contextlib import closing

import pytest

from ledger.admission.inspection import inspect_entries
from ledger.events.envelope import Envelope, sign_event
from projections.queries.runs.detail import get_manifest
from projections.queries.snapshot import DamagedViewsError
from projections.views.extracts import extract_entry, packed_extract, unpacked
from tests.support.events import ORIGIN, digest, environment, ingestion, rerun, run, workload


def test_integers_spelled_as_floats_give_one_extract(bench):
    claim, runner = run(1000, interval=(990, 1010)), bench.register("lab", "runner")
    tensors = {"x": {"shape": [1000]}}
    elsewhere = environment(memoryBytes=1000)
    for key, type_, data in (
        (bench.owner, "manifests.ingested", ingestion(claim, workload("square", tensors=tensors))),
        (runner, "rerun.reported", rerun(claim, 1000, on=elsewhere)),
    ):
        payload = sign_event(key, ORIGIN, type_, data, bench.now).payload
        respelled = payload.replace(b":1000", b":1e3").replace(b"[1000", b"[1000.0")
        assert respelled != payload
        entry = bench.submit(Envelope.sign(key, respelled).spell()).entry
        [(at, event)] = inspect_entries([entry], packed_extract)
        assert repr(unpacked(at, event.extract)) == repr(extract_entry(entry))
    assert bench.ask(get_manifest, digest(elsewhere)) == elsewhere


def test_each_run_of_an_event_has_its_own_text_and_a_repeat_keeps_the_first(bench):
    first, second = run(1, title="first"), run(2, title="second")
    bench.ingest(workload(), first, run(1, title="a repeat"), second)
    assert [bench.ask(get_manifest, digest(one)) for one in (first, second)] == [first, second]


@pytest.mark.parametrize("harm", ["zstd = substr(zstd, 1, length(zstd) - 9)", "position = 99"])
def test_damaged_text_is_noticed(bench, tmp_path, harm):
    bench.ingest(run())
    with closing(sqlite3.connect(tmp_path / "views.db")) as views:
        views.executescript(f"UPDATE payloads SET {harm}")
    with pytest.raises(DamagedViewsError):
        bench.ask(get_manifest, digest(run()))
