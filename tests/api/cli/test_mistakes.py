"""One thing given in place of another gets a message that says what belongs there."""

from tests.support.results import save, table


def test_a_run_in_place_of_an_event_or_a_protocol(terminal, claim):
    run = claim()[:19]
    terminal.refuses(1, "use `kledger retract`", "withdraw", run, "--reason", "x")
    terminal.refuses(1, "give --of-run RUN", "invalidate", run, "--reason", "x")
    terminal.refuses(1, "`kledger history`", "resolve", run, "--outcome", "upheld", "--note", "x")
    terminal.refuses(1, "no event 'deadbeef'", "withdraw", "deadbeef", "--reason", "x")


def test_signed_events_in_place_of_results(terminal, tmp_path):
    terminal("import", save(tmp_path / "t", table()), "--sign-to", tmp_path / "signed").ok()
    terminal.refuses(1, "`kledger submit`", "import", tmp_path / "signed")


def test_a_route_in_place_of_the_address(terminal):
    terminal.refuses(
        1, "no route '/v1/v1/runs'", "runs", "--url", f"{terminal.service.env['KLEDGER_URL']}/v1"
    )


def test_a_private_key_in_place_of_the_verifier_key(terminal):
    terminal.refuses(1, "that is a private key", "receipt", 0, "--vkey", terminal.service.env["KLEDGER_KEY"])


def test_results_in_place_of_manifests(terminal, tmp_path):
    terminal.refuses(1, "`kledger import --dry-run`", "validate", save(tmp_path / "t.csv", table()))
