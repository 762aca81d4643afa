import gzip
import json

import pytest

from ledger.client import Draft, EventFile, LedgerError, Rejection, SigningKey, measured, read_events
from tests.support.cli import kledger
from tests.support.relay import closed_port


@pytest.fixture
def signed(tmp_path):
    return tmp_path / "events.jsonl"


@pytest.fixture
def offline(terminal, signed):
    """Runs a command where no ledger answers."""
    service = terminal.service
    with closed_port() as port:
        env = {"KLEDGER_URL": f"http://127.0.0.1:{port}", "KLEDGER_KEY": service.env["KLEDGER_KEY"]}
        yield lambda *args: kledger(*args, "--sign-to", signed, "--origin", service.origin, env=env)


@pytest.fixture
def submit(terminal):
    """Without any key."""
    return lambda *args, **more: kledger("submit", *args, "--url", terminal.service.url, "--json", **more)


@pytest.fixture
def write(terminal, signed, name):
    def write(*times):
        with EventFile(signed, key=terminal.service.admin, origin=terminal.service.origin) as file:
            for time in times:
                [result] = file.publish(measured("k", workload=name, samples=[time], unit="ms", gpu="H100"))
                assert result.status == "signed"

    return write


def test_runs_and_artifacts_are_submitted_later_and_again(terminal, signed, submit, write, name):
    write(1)
    write(2)
    first, again = submit(signed).ok().json, submit(signed).ok().json
    assert (first["accepted"], first["newRuns"], again["duplicate"], again["newRuns"]) == (2, 2, 2, 0)
    for run in terminal("group", terminal("groups", name, "--json").json["items"][0]["id"], "--json").json[
        "items"
    ]:
        assert [
            artifact["held"] for artifact in terminal("show", run["digest"], "--json").json["artifacts"]
        ] == [True]
    assert terminal("submit", signed).out == "2 events: 2 duplicate. 0 new runs.\n"


def test_every_write_command_signs_without_a_ledger(terminal, claim, offline, signed, submit, tmp_path):
    run, other, key = claim(), claim(2000), SigningKey.generate().id
    (tmp_path / "claim.json").write_text(terminal("show", run, "--json").out)
    (tmp_path / "policy.json").write_text(terminal("policy", "--json").out)
    protocol = terminal("show", run, "--json").json["manifests"]["run"]["spec"]["protocolDigest"]
    why, figures = ["--reason", "x"], ["--value", "1ms", "--host", "h", "--claim", tmp_path / "claim.json"]
    dispute = offline("dispute", run, "--reason", "other", "--detail", "x", "--json").ok().json["id"]
    for command in [
        ["rerun", run[7:15], *figures, "--gpu", "H100"],
        ["attest", run, "--kind", "reproduced", "--note", "x"],
        ["resolve", dispute, "--outcome", "dismissed", "--note", "x"],
        ["withdraw", dispute, *why],
        ["supersede", run, "--by", other, *why],
        ["retract", other, *why],
        ["invalidate", protocol, *why],
        ["key", "register", key, "--name", "n", "--operator", "o", "--role", "runner"],
        ["key", "revoke", key, *why, "--distrust-from", 0],
        ["policy", "--from", tmp_path / "policy.json"],
    ]:
        assert f"kledger submit {signed}" in offline(*command).ok().out

    assert "RERUN_MISMATCH" in offline("rerun", run, *figures, "--gpu", "A100").err
    assert "holds another run" in offline("rerun", other, *figures).err
    assert "name the run in full" in offline("retract", run[7:19], *why).err
    assert "MALFORMED: data.reason" in offline("retract", run, "--reason", "").err
    assert [result["status"] for result in submit(signed).ok().json["results"]] == ["accepted"] * 10 + [
        "unchanged"
    ]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: ("\n" + text).replace("\n", " \r\n\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_the_file_may_be_saved_otherwise_and_piped(signed, submit, write, resave):
    write(1, 2)
    assert submit("-", stdin=resave(signed.read_text())).ok().json["accepted"] == 2


def test_bad_lines_are_named_and_the_events_around_them_go_through(signed, submit, write):
    write(1, 2, 3)
    lines = signed.read_text().splitlines()
    lines[0] = json.dumps(json.loads(lines[0]) | {"content": "AAAA"})
    lines[3] = json.dumps(json.loads(lines[3]) | {"payload": json.loads(lines[1])["payload"]})
    lines[5] = lines[5][:100]  # as a crash leaves it
    signed.write_text("\n".join(lines))
    write(4)

    outcome = submit(signed)

    assert (outcome.status, outcome.json["accepted"], outcome.json["rejected"]) == (1, 2, 3)
    assert f"MALFORMED: {signed}: line 1: content: does not have the artifact's digest" in outcome.err
    assert f"BAD_SIGNATURE: {signed}: line 4: " in outcome.err
    assert f"MALFORMED: {signed}: line 6: " in outcome.err
    assert outcome.json["unsentArtifacts"] == 0
    with pytest.raises(Rejection, match="line 1"):
        list(read_events(signed))


def test_events_for_another_ledger_an_empty_file_and_a_missing_one(terminal, signed):
    signed.touch()
    terminal.refuses(1, "it holds no events", "submit", signed)
    table = signed.with_name("results.csv")
    table.write_text("a,b\n" * 1000)
    assert terminal.refuses(1, "not a file of signed events", "submit", table).err.count("\n") == 1
    with EventFile(signed, key=terminal.service.admin, origin="another.example/log") as file:
        file.send(Draft("source.described", {"slug": "a", "name": "A"}))
    terminal.refuses(1, "WRONG_LEDGER", "submit", signed)
    terminal.refuses(1, "none-such: cannot be read", "submit", signed, "none-such")


def test_another_kind_of_file_is_never_appended_to(signed):
    signed.write_text('{"results": []}')
    with pytest.raises(LedgerError, match="is not a file of signed events"):
        EventFile(signed, key=SigningKey.generate(), origin="o")
    assert signed.read_text() == '{"results": []}'
