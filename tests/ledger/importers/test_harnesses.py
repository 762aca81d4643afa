import json
import shutil
import subprocess
import sys

import pytest

from ledger.importers import Note, Result, Skipped
from tests.support.results import (
    google,
    google_row,
    items_of,
    liger,
    lines,
    nvbench,
    nvbench_state,
    primary,
    pytest_benchmark,
    save,
    trace,
)

DATED = {"observed_at": "2025-05-01"}


def test_a_trace_does_not_invent_its_statistic(runs):
    [bare], [told] = runs(lines(trace())), runs(lines(trace()), statistic="median")
    assert primary(bare)[:4] == ("latency", "unspecified", "ns", 12_500)
    assert primary(told)[:4] == ("latency", "median", "ns", 12_500)
    assert bare.protocol["spec"] != told.protocol["spec"]


def test_a_trace_publishes_neither_uuid_nor_tolerance_nor_log(runs):
    other = trace()
    other["workload"]["tolerance"]["max_atol"] = 0.5
    first, second = runs(lines(trace(), other))
    assert first.run["spec"]["workloadDigest"] != second.run["spec"]["workloadDigest"]
    assert not any(secret in json.dumps(first.manifests()) for secret in ("private", "0.03125", "warming"))
    assert list(first.artifacts.values()) == [b"warming up\n"]


def test_a_trace_keeps_its_sources_figures_but_not_an_unmeasured_reference(runs):
    unmeasured = {"latency_ms": 1, "reference_latency_ms": 0.0, "speedup_factor": 0.0, "sol_score": 0.5}
    first, second = (
        run.run["spec"]["sourceNative"]["metrics"]
        for run in runs(lines(trace(), trace(performance=unmeasured)))
    )
    assert first == {"latency_ms": 0.0125, "reference_latency_ms": 0.025, "speedup_factor": 2}
    assert second == {"latency_ms": 1, "sol_score": 0.5}


def test_failed_and_older_traces(runs, items, fault):
    errors = {"max_relative_error": "NaN", "max_absolute_error": "Infinity"}
    old = trace(environment={"device": "NVIDIA H100", "libs": {"torch": "2.6.0"}})
    del old["workload"]["uuid"]
    found = runs(lines(trace(status="REWARD_HACK", correctness=errors), trace(performance=None), old))
    assert [run.run["spec"]["status"] for run in found] == [
        "suspected_reward_hack",
        "incomplete_evidence",
        "passed",
    ]
    assert found[0].run["spec"]["correctness"] == {"comparator": "trace_reference"}
    assert found[0].environment == found[2].environment
    assert items(lines({**trace(), "evaluation": None})) == [Skipped("a workload with no evaluation")]
    assert fault(lines(trace(status="FINE"))).message.startswith("evaluation.status: must be one of PASSED")


def test_a_stated_date_stays_and_the_report_says_how_it_was_read(items):
    result, *notes = items(lines(trace()), Result | Note, observed_at="2020-01-01")
    assert result.run["spec"]["observedAt"] == "2025-05-01T10:00:00.000Z"
    assert Note("Times that name no zone were read as UTC.") in notes
    assert Note("--observed-at was not applied to rows that state their own.") in notes


def test_liger_rows(runs):
    speed, memory = runs(liger())
    assert primary(speed)[:4] == ("latency", "median", "ns", 500_000)
    assert [(m["statistic"], m["value"]) for m in speed.run["spec"]["measurements"]] == [
        ("p20", 250_000),
        ("p80", 750_000),
    ]
    assert primary(memory)[:4] == ("peak_memory", "median", "mib", 128.5)
    assert speed.workload == memory.workload
    assert speed.workload["spec"]["axes"] == {"B": 4, "T": 2048}
    assert [run.implementation["spec"].get("revision") for run in (speed, memory)] == ["0.5.0", None]


def test_a_liger_pass_is_protocol_and_an_x_value_may_be_text(runs, fault):
    forward, backward = runs(liger())[0], runs(liger().replace("forward", "backward"))[0]
    assert forward.workload == backward.workload
    assert forward.protocol["spec"] != backward.protocol["spec"]
    assert runs(liger().replace("2048", "llama_3_8b"))[0].workload["spec"]["axes"]["T"] == "llama_3_8b"
    assert (
        str(fault(liger().replace("4}", "}", 1))).count("line 2: extra_benchmark_config_str: not valid JSON")
        == 1
    )


def test_nvbench_states(items):
    cold = {"cold/time/gpu/mean": 2e-5, "cold/sample_size": 400, "batch/time/gpu/mean": 1e-5}
    states = [
        nvbench_state({**cold, "cold/time/gpu/stdev/relative": 0.1}),
        {**nvbench_state({**cold, "cold/time/gpu/stdev/relative": "inf"}, device=1), "axis_values": None},
        nvbench_state({"batch/time/gpu/mean": 1e-5}),
        {**nvbench_state({}), "summaries": None},
        {**nvbench_state({}), "summaries": None, "is_skipped": True, "skip_reason": "too small"},
    ]
    first, noisy, batch, empty, skipped = items(nvbench(*states), Result | Skipped, **DATED)
    assert primary(first) == ("latency", "mean", "ns", 20_000, 19_804, 20_196, 400)
    assert (primary(noisy).value, primary(noisy).low) == (20_000, None)
    assert noisy.environment["spec"]["hardware"] == {
        "vendor": "unknown",
        "product": "Lab X1",
        "architecture": "sm_121",
    }
    assert primary(batch).value == 10_000
    assert batch.protocol["spec"] != first.protocol["spec"]
    assert empty.run["spec"]["status"] == "incomplete_evidence"
    assert skipped.reason.endswith("too small")


def test_nvbenchs_layout_of_2021_gives_the_same_run(runs):
    old = nvbench()
    old["benchmarks"][0]["states"] = {
        "Device=0 Size=1024": {
            "device": 0,
            "axis_values": {"Size": {"type": "int64", "value": 1024}},
            "summaries": {"Average GPU Time (Cold)": {"value": {"type": "float64", "value": 2e-5}}},
        }
    }
    assert runs(old, **DATED) == runs(nvbench(nvbench_state({"cold/time/gpu/mean": 2e-5})), **DATED)


def aggregate(name, time):
    return google_row(time, run_type="aggregate", aggregate_name=name, repetitions=2)


def test_google_repetitions_and_aggregates_are_one_unrounded_run(runs):
    repetitions, aggregates = (
        [google_row(2.25), google_row(2.5)],
        [aggregate("mean", 2.375), aggregate("cv", 0.07)],
    )
    for rows in (repetitions + aggregates, repetitions, aggregates):
        [result] = runs(google(*rows))
        assert primary(result) == ("latency", "mean", "ns", 2.375, None, None, 2)
    assert (result.host, result.run["spec"]["observedAt"]) == ("bench-1", "2025-05-01T10:00:00.000Z")


def test_google_rows_without_a_time(items):
    rows = [
        google_row(1.5, "BM_a/repeats:1", time_unit="us", ratio=12345, note="-NaN"),
        google_row(0, "BM_b", error_occurred=True, error_message="no device"),
        google_row(0, "BM_c", skipped=True),
        {"name": "BM_a_BigO", "run_name": "BM_a", "aggregate_name": "BigO"},
    ]
    fit, passed, failed, skipped = items(json.dumps(google(*rows)).replace("12345", "-NaN"), Result | Skipped)
    assert (primary(passed).value, passed.workload["spec"]["name"]) == (1500, "BM_a")
    assert (failed.run["spec"]["status"], list(failed.artifacts.values())) == (
        "runtime_error",
        [b"no device"],
    )
    assert "BigO" in fit.reason
    assert "skipped" in skipped.reason


def test_pytest_benchmark_names_its_cpu_unless_a_gpu_is_given(runs):
    [result], [on_gpu] = runs(pytest_benchmark()), runs(pytest_benchmark(), gpu="L4", statistic="mean")
    assert primary(result) == ("latency", "median", "ns", 3.25, None, None, 3)
    assert result.implementation["spec"] == {"name": "test_scan", "revision": "abc1234"}
    assert result.title == "test_scan[64] · Example CPU"
    assert (on_gpu.title, primary(on_gpu).value) == ("test_scan[64] · NVIDIA L4", 3.5)


def test_fresh_output_of_pytest_benchmark(tmp_path):
    pytest.importorskip("pytest_benchmark")
    source = "import pytest\n@pytest.mark.parametrize('f', [lambda: 0], ids=['f'])\n"
    source += "def test_call(benchmark, f): benchmark(f)\n"
    save(tmp_path / "test_fresh.py", source)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "pytest_benchmark.plugin",
        "--benchmark-max-time=0.01",
        "--benchmark-json=out",
    ]
    subprocess.run(
        command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, check=True, capture_output=True
    )
    stats = json.loads((tmp_path / "out").read_text())["benchmarks"][0]["stats"]
    [result] = items_of(tmp_path / "out", Result)
    assert primary(result).value == pytest.approx(stats["median"] * 1e9)
    assert "axes" not in result.workload["spec"]  # a function's address is no identity
    assert [json.loads(raw)["samples"] for raw in result.artifacts.values()] == [stats["data"]]


GOOGLE_PROGRAM = """
#include <benchmark/benchmark.h>
static void BM_count(benchmark::State& state) {
  for (auto _ : state) for (long n = 0; n < state.range(0); n++) benchmark::DoNotOptimize(n);
  state.SetComplexityN(state.range(0));
}
BENCHMARK(BM_count)->Arg(8)->Arg(64)->Iterations(100)->Repetitions(3)->Complexity()->Unit(benchmark::kMicrosecond);
BENCHMARK_MAIN();
"""


def test_fresh_output_of_google_benchmark(tmp_path):
    save(tmp_path / "fresh.cc", GOOGLE_PROGRAM)
    compile_ = ["c++", "fresh.cc", "-lbenchmark", "-lpthread", "-o", "fresh"]
    if not shutil.which("c++") or subprocess.run(compile_, cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("needs a C++ compiler and Google Benchmark (libbenchmark-dev)")
    subprocess.run(["./fresh", "--benchmark_out=out"], cwd=tmp_path, check=True, capture_output=True)
    rows = json.loads((tmp_path / "out").read_text())["benchmarks"]
    means = [row["real_time"] * 1000 for row in rows if row.get("aggregate_name") == "mean"]
    assert [primary(result).value for result in items_of(tmp_path / "out", Result)] == pytest.approx(means)
    assert (len(means), len(items_of(tmp_path / "out", Skipped))) == (2, 2)
