import json

import pytest
import zstandard

from ledger.encoding.canonical import digest_bytes
from tests.support import events
from tests.support.reference import reference


@pytest.fixture(scope="module")
def runner(terminal):
    return ["--key", terminal.key("second-lab", "runner"), "--host", "second-host"]


@pytest.fixture
def rerun(terminal, runner):
    return lambda run, *args: terminal("rerun", run, *runner, "--gpu", "H100", *args)


def reported(terminal, result):
    return terminal("events", result["index"], "--json").json["data"]


def test_the_mobilenet_page_reaches_verified(terminal, runner):
    terminal("import", reference("run-pages/mobilenetv1-compile.json")).ok()
    file = reference("kernelbench/423217d/H100_Modal/baseline_time_torch_compile_inductor_default.json")
    from_file = ["rerun", "05930e7b", "--from", file, "--observed-at", "2026-04-01", "--host", "elsewhere"]

    shown = terminal("rerun", "05930e7b", *runner, "--value", "1.85ms", "--gpu", "NVIDIA H100 80GB HBM3").ok()

    assert "reported → verified" in shown.out
    assert terminal("show", "05930e7b", "--json").json["evidence"] == "verified"
    second = terminal(
        *from_file, "--key", terminal.key("third-lab", "runner"), "--select", "MobileNetV1", "--json"
    )
    assert (second.json["ratio"], second.json["evidence"]) == (1, "replicated")


def test_an_h100_run_of_the_catalog_reaches_verified(terminal, rerun):
    with zstandard.open(reference("kernelindex/catalog.jsonl.zst"), "rt", encoding="utf-8") as lines:
        rows = (json.loads(line) for line in lines if '"NVIDIA H100"' in line)
        row = next(row["row"] for row in rows if row["table"] == "benchmark_runs")
    terminal("import", "-", stdin=json.dumps(row["manifest"])).ok()
    assert (row["primaryMetric"], row["primaryUnit"]) == ("score", "s")

    result = rerun(row["runDigest"], "--value", f"{row['primaryValue'] * 1020}ms", "--json").ok().json

    assert (result["outcome"], result["evidence"]) == ("confirms", "verified")
    assert result["ratio"] == pytest.approx(1.02, abs=1e-3)
    assert "formFactor" not in reported(terminal, result)["environment"]["spec"]["hardware"]


def test_the_report_has_the_outcome_the_ratio_and_both_hosts(claim, rerun):
    shown = rerun(claim()[7:15], "--value", "1050 µs", "--software", "driver=570.86").ok().out
    assert shown.split("\n\n")[1].splitlines() == [
        "  Outcome      confirms",
        "  Ratio        1.050× · up to 1.1× confirms, over 1.25× contradicts",
        "  Claim        1 ms on first-host",
        "  Rerun        1.05 ms on second-host",
        "  Counts       yes",
        "  Evidence     reported → verified",
        "  Differences  software.driver: absent → 570.86",
    ]


@pytest.mark.parametrize(
    ("given", "outcome", "contested"),
    [
        (["--value", "1.1", "--unit", "ms"], "confirms", False),
        (["--value", "1.2ms"], "inconclusive", False),
        (["--value", "0.0005s"], "contradicts", True),
        (["--status", "incorrect_numerical"], "refutes", True),
        (["--status", "compile_error"], "inconclusive", False),
    ],
)
def test_each_outcome(terminal, claim, rerun, given, outcome, contested):
    run = claim()
    result = rerun(run, *given, "--json").ok().json
    assert (result["outcome"], result["contested"], result["claimHost"]) == (outcome, contested, "first-host")
    assert f"Reruns\n  {outcome} · " in terminal("show", run).out


def test_a_producers_own_rerun_says_why_it_does_not_count(terminal, claim):
    shown = terminal("rerun", claim(), "--value", "1ms", "--gpu", "H100", "--host", "first-host").ok().out
    assert "no: its key was not a runner" in shown
    assert "verified" not in shown.partition("Evidence")[2]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"1.0\n1.01\n\n1.05\n", ["--unit", "ms"]),
        ("1,0 ms\r\n1010 µs\r\n1,05 ms\r\n".encode("utf-16"), ["--decimal", "comma"]),
        (b"\xef\xbb\xbf[1000, 1010, 1.05e3]", ["--unit", "us"]),
        (b'{"unit": "MS ", "samples": [1, 1.01, 1.05]}', []),
    ],
)
def test_samples_are_summarised_and_attached_with_a_log(terminal, claim, rerun, tmp_path, content, options):
    (tmp_path / "times").write_bytes(content)
    (tmp_path / "run.log").write_bytes(b"all well")
    result = rerun(
        claim(), "--samples", tmp_path / "times", *options, "--attach", tmp_path / "run.log", "--json"
    )
    spec = reported(terminal, result.ok().json)["run"]["spec"]
    assert (spec["timing"]["latencyNs"]["mean"], spec["timing"]["samples"]) == (1_020_000, 3)
    assert spec["evidence"]["logs"]["digest"] == digest_bytes(b"all well")
    held = terminal.service.get(f"/v1/artifacts/{spec['evidence']['rawSamples']['digest']}")
    assert held == {"unit": "ns", "samples": [1_000_000, 1_010_000, 1_050_000]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [("1ms\n1,5ms\n", "line 2: '1,5ms' is not"), ("1.5\n", "or give --unit"), ("\n", "holds no samples")],
)
def test_doubtful_samples_are_refused(terminal, claim, runner, tmp_path, content, cause):
    (tmp_path / "times").write_text(content)
    terminal.refuses(1, cause, "rerun", claim(), *runner, "--gpu", "H100", "--samples", tmp_path / "times")


def test_one_result_is_taken_from_a_harnesss_file(terminal, claim, runner, tmp_path):
    table = tmp_path / "results.csv"
    table.write_text(
        "workload,implementation,mean,unit,gpu,date\n"
        "gemm,mine,1.04,ms,H100,2026-05-02\nconv,mine,9,ms,H100,2026-05-02\n"
    )
    command = ["rerun", run := claim(), *runner, "--from", table]
    assert (
        "conv · mine" in terminal.refuses(1, "2 of its 2 results fit; name one with --select", *command).err
    )
    result = terminal(*command, "--select", "GEMM", "--json").ok().json
    assert (result["ratio"], result["evidence"]) == (1.04, "verified")
    claimed = terminal("show", run, "--json").json["manifests"]["run"]["spec"]
    assert reported(terminal, result)["run"]["spec"]["protocolDigest"] == claimed["protocolDigest"]


def test_a_file_of_plainly_other_work_is_not_taken_unasked(terminal, runner, name, tmp_path):
    table, header = tmp_path / "results.csv", "workload,implementation,mean,unit,gpu,date\n"
    terminal("import", "-", stdin=f"{header}{name},mine,1,ms,H100,2026-05-01\n").ok()
    [run] = terminal("runs", "--workload", name, "--json").json["items"]
    table.write_text(f"{header}other,mine,5,ms,H100,2026-05-02\n")
    terminal.refuses(1, "0 of its 1 results fit", "rerun", run["digest"], *runner, "--from", table)
    table.write_text(f"{header}other,mine,5,ms,H100,2026-05-02\n{name},mine,1.01,ms,H100,2026-05-02\n")
    assert terminal("rerun", run["digest"], *runner, "--from", table, "--json").json["ratio"] == 1.01


def test_the_hardware_is_the_runners_own_to_state(terminal, claim, runner, tmp_path):
    eight = events.environment(count=8, formFactor="SXM")
    command = ["rerun", claim(on=eight), *runner, "--value", "1ms"]
    terminal.refuses(1, "RERUN_MISMATCH: environment.spec.hardware.vendor: 'unknown'", *command)
    terminal.refuses(1, "product: 'NVIDIA A100', where the run has 'NVIDIA H100'", *command, "--gpu", "A100")
    command_on_h100 = [*command, "--gpu", "H100", "--hardware", "formFactor=SXM"]
    terminal.refuses(1, "count: not stated, where the run has 8", *command_on_h100)
    assert terminal(*command_on_h100, "--hardware", "count=8", "--json").json["outcome"] == "confirms"
    (tmp_path / "machine.json").write_text(json.dumps(eight))
    result = terminal(*command, "--environment", tmp_path / "machine.json", "--json").ok().json
    assert reported(terminal, result)["environment"] == eight


def test_a_wrong_role_an_unknown_run_and_a_failed_run_change_nothing(terminal, claim, runner):
    figures = ["--value", "1ms", "--gpu", "H100"]
    attester = ["--key", terminal.key("onlooker", "attester"), "--host", "h"]
    terminal.refuses(
        1, "FORBIDDEN: signer: rerun.reported needs the role runner", "rerun", claim(), *attester, *figures
    )
    terminal.refuses(1, "UNKNOWN_REFERENCE: no run 'deadbeef'", "rerun", "deadbeef", *runner, *figures)
    failed = claim(None, status="timeout")
    terminal.refuses(1, "RERUN_MISMATCH: only a passed run", "rerun", failed, *runner, *figures)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["--host", "h"], "give one of --value"),
        (["--host", "h", "--value", "1.8"], "with its unit (ns, us, ms, s)"),
        (["--host", "h", "--value", "0ms"], "above zero"),
        (["--host", "h", "--status", "broken"], "'broken' is none of"),
        (["--host", "h", "--value", "1ms", "--hardware", "colour=red"], "'colour' is none of vendor"),
        (["--host", "h", "--value", "1ms", "--attach", "none-such.log"], "cannot be read"),
        (["--value", "1ms"], "name the machine"),
    ],
)
def test_wrong_usage(terminal, claim, given, cause):
    terminal.refuses(2, cause, "rerun", claim(), "--gpu", "H100", *given)
