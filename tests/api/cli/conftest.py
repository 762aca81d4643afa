import itertools

import pytest

from tests.support import events
from tests.support.cli import Terminal
from tests.support.service import Service

_numbers = itertools.count()


@pytest.fixture(scope="session")
def terminal(tmp_path_factory):
    """One ledger for all these tests, so each keeps to runs and keys of its own."""
    folder = tmp_path_factory.mktemp("terminal")
    with Service(folder / "data") as service:
        yield Terminal(service, folder)


@pytest.fixture
def name():
    """Of a workload and a protocol that no other test has."""
    return f"work{next(_numbers)}x"


@pytest.fixture
def claim(terminal, name):
    """Ingests a run of this test's workload, and gives its digest."""

    def ingest(ns=1_000_000, *, key=None, host="first-host", alias=None, on=None, **fields):
        parts = {
            "of": events.workload(name),
            "under": events.protocol(name),
            "on": on or events.environment(),
        }
        run = events.run(ns, **parts, **fields)
        data = {"manifests": [run, *parts.values()], "host": host}
        terminal.service.send(
            "manifests.ingested", data | ({"aliases": {events.digest(run): alias}} if alias else {}), key
        )
        return events.digest(run)

    return ingest
