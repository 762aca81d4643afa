"""Ingestions and reruns."""

import pytest

from ledger.encoding import instants
from tests.support.events import (
    digest,
    environment,
    implementation,
    ingestion,
    protocol,
    rerun,
    run,
    workload,
)

INGESTED, RERUN = "manifests.ingested", "rerun.reported"


def test_an_ingestion_takes_any_order_and_counts_only_what_is_new(bench):
    assert bench.ingest(run(1), run(1), run(2)).new_runs == 2
    assert bench.send(INGESTED, {"manifests": [run(2), run(3)]}).new_runs == 1
    assert bench.send(INGESTED, {"manifests": [workload()]}).new_runs == 0
    again = bench.attempt(INGESTED, ingestion(run(1, title="Another title"), workload()))
    assert (again.status, again.index, again.entry) == ("unchanged", None, None)


@pytest.mark.parametrize(
    ("bad", "code", "words"),
    [
        (
            run(under=protocol("absent")),
            "UNKNOWN_REFERENCE",
            [".spec.protocolDigest", "no BenchmarkProtocol"],
        ),
        (run(under=environment()), "UNKNOWN_REFERENCE", [".spec.protocolDigest", "no BenchmarkProtocol"]),
        (run(on=environment("absent")), "UNKNOWN_REFERENCE", [".spec.environmentDigest", "no ExecutionEnv"]),
        (run(0), "INVALID_MANIFEST", [".spec", "above zero"]),
        (run(None), "INVALID_MANIFEST", [".spec", "needs timing or a measurement"]),
        (run(2**53), "INVALID_MANIFEST", [".spec.timing.latencyNs.mean"]),
        (run(colour="red"), "INVALID_MANIFEST", [".spec.colour", "unknown field"]),
        (run(observed="2026-06-03T00:00:00Z"), "FUTURE_TIME", [".spec.observedAt", "over a day"]),
        (run(source="other"), "FORBIDDEN", [".spec.sourceNative.source", "other"]),
    ],
)
def test_one_bad_manifest_refuses_the_whole_event(bench, refused, bad, code, words):
    key, good = bench.register("acme", "producer", sources=["arena"]), run(5, source="arena")
    refused(code, ["data.manifests[1]" + words[0], *words[1:]], INGESTED, ingestion(good, bad), key)
    assert bench.ingest(good, run(6, source="acme"), run(7), key=key).new_runs == 3


def test_a_run_may_be_observed_exactly_a_day_ahead(bench):
    assert (
        bench.ingest(run(observed=instants.spell(bench.now + instants.SECOND + instants.DAY))).new_runs == 1
    )


@pytest.mark.parametrize("way", ["withdrawal", "distrust"])
def test_a_run_changes_host_only_after_it_is_taken_back(bench, refused, way):
    key = bench.register("acme", "producer")
    first = bench.ingest(run(), key=key, host="left")
    for host in ({"host": "right"}, {}):
        refused("CONFLICT", ["data.host", digest(run()), "'left'"], INGESTED, ingestion(run(), **host))
    if way == "withdrawal":
        bench.send("event.withdrawn", {"event": first.id, "reason": "wrong host"}, key)
    else:
        bench.send("key.revoked", {"key": key.id, "reason": "leaked", "distrustFrom": first.index})
    assert bench.ingest(run(), host="right").new_runs == 1
    refused("CONFLICT", ["data.host", "'right'"], INGESTED, ingestion(run(), host="left"))


def test_an_alias_names_a_run_of_its_event_and_is_given_once(bench, refused):
    bench.ingest(run(1), run(2))
    for named in (run(2), protocol()):
        data = ingestion(run(1), aliases={digest(named): "one"})
        refused("UNKNOWN_REFERENCE", ["data.aliases", "not a run of this event"], INGESTED, data)
    assert bench.ingest(run(1), aliases={digest(run(1)): "one"}).new_runs == 0
    assert bench.attempt(INGESTED, ingestion(run(2), aliases={digest(run(2)): "one"})).status == "unchanged"


def test_a_rerun_needs_a_passed_run_and_a_manifest_of_its_own(bench, refused):
    failed = run(None, status="timeout")
    bench.ingest(run(), failed)
    refused("UNKNOWN_REFERENCE", ["data.of", "no BenchmarkRun"], RERUN, rerun(run(9), 9))
    refused("RERUN_MISMATCH", ["data.of", "timeout"], RERUN, rerun(failed, 9))
    refused(
        "RERUN_MISMATCH", ["data.run", "own manifest"], RERUN, rerun(run(), 9) | {"run": run(title="Mine")}
    )
    refused(
        "INVALID_MANIFEST", ["data.run.kind", "BenchmarkRun"], RERUN, rerun(run(), 9) | {"run": protocol()}
    )
    refused("FUTURE_TIME", ["data.run.spec.observedAt"], RERUN, rerun(run(), 9, observed="2026-07-01T00:00Z"))


def test_a_rerun_measures_the_same_work_in_the_same_way(bench, refused):
    bench.ingest(run())
    memory = [{"metric": "memory", "unit": "mib", "statistic": "mean", "value": 1}]
    for other, words in [
        (run(9, of=workload("other")), ["data.run.spec.workloadDigest", digest(workload())]),
        (
            run(9, by=implementation("other")),
            ["data.run.spec.implementationDigest", digest(implementation())],
        ),
        (run(9, under=protocol("other")), ["data.run.spec.protocolDigest", digest(protocol())]),
        (run(None, measurements=memory), ["data.run.spec", "memory:mean:mib", "latency:mean:ns"]),
    ]:
        refused("RERUN_MISMATCH", words, RERUN, rerun(run(), 9) | {"run": other})
    bench.send(RERUN, rerun(run(), status="compile_error"))


@pytest.mark.parametrize(
    ("field", "other"),
    [
        ("vendor", "amd"),
        ("product", "NVIDIA L4"),
        ("architecture", "sm_89"),
        ("formFactor", "PCIe"),
        ("count", 8),
    ],
)
def test_a_rerun_is_on_the_same_hardware(bench, refused, field, other):
    stated = {"formFactor": "SXM", "count": 1}
    claim = run(on=environment(**stated))
    bench.ingest(claim, environment(**stated))
    words = [f"environment.spec.hardware.{field}", str(other)]
    refused("RERUN_MISMATCH", words, RERUN, rerun(claim, 9, on=environment(**stated | {field: other})))
    refused("RERUN_MISMATCH", ["environment.spec.hardware.formFactor", "not stated"], RERUN, rerun(claim, 9))
    bench.send(RERUN, rerun(claim, 9, on=environment(software={"driver": "570"}, memoryBytes=1, **stated)))


def test_hardware_that_the_run_does_not_state_and_source_scopes_bind_no_rerun(bench):
    vague = environment("runner:gpu-large", architecture="unknown")
    claim = run(on=vague, source="arena")
    bench.ingest(claim, vague)
    data = rerun(claim, 9, on=environment("NVIDIA L4", count=2))
    data["run"]["spec"]["sourceNative"] = {"source": "arena"}
    assert bench.attempt(RERUN, data, bench.register("lab", "producer", sources=[])).status == "accepted"


def test_a_rerun_brings_the_environment_that_it_names_or_names_a_known_one(bench, refused):
    bench.ingest(run())
    newer = environment(software={"driver": "570"})
    bare = {field: value for field, value in rerun(run(), 9, on=newer).items() if field != "environment"}
    refused("UNKNOWN_REFERENCE", ["data.run.spec.environmentDigest", digest(newer)], RERUN, bare)
    refused(
        "RERUN_MISMATCH", ["data.environment", digest(newer)], RERUN, bare | {"environment": environment()}
    )
    bench.send(RERUN, rerun(run(), 8, on=newer))
    bench.send(RERUN, bare)


def test_a_repeated_rerun_is_new_only_once_withdrawn_or_from_a_new_runner(bench):
    bench.ingest(run())
    key, data = bench.register("lab", "producer"), rerun(run(), 9)
    first = bench.send(RERUN, data, key)
    assert bench.attempt(RERUN, data, key).status == "unchanged"
    bench.send("event.withdrawn", {"event": first.id, "reason": "too soon"}, key)
    bench.send(RERUN, data, key)
    bench.send("key.registered", {"key": key.id, "name": "lab", "operator": "lab", "roles": ["runner"]})
    bench.send(RERUN, data, key)
    assert bench.attempt(RERUN, data, key).status == "unchanged"
