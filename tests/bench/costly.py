"""The questions whose cost grows with the ledger, each asked once."""

import json
import time
from contextlib import closing

from tests.bench import shapes, users
from tests.bench.load import Connection, PeakMemory
from tests.support.events import digest

QUESTIONS = {
    "check": "A check of 1,000 results",
    "poll": "A runner's poll of the queue",
    "queue": "The whole queue",
    "suites": "The list of suites",
    "entrants": "One suite's entrants",
    "tables": "One suite's standings",
    "regressions": "Regressions with `at=`",
    "standings": "Standings with `at=`",
}


def measure(service, shape, at):
    """In seconds. A question that a shape has no answer to is left out."""
    results = [{"run": draft[-1]} for draft in users.SHAPES[shape](1000)]
    own = f"runner={users.RUNNERS[0].id}&protocol={digest(shapes.PROTOCOLS[0])}&hardware=b200"
    requests = {
        "check": ("/v1/check", json.dumps({"results": results})),
        "poll": (f"/v1/rerun-queue?repeatable=true&{own}",),
        "queue": ("/v1/rerun-queue",),
        "suites": ("/v1/suites",),
        "regressions": (f"/v1/regressions?at={at}",),
        "standings": (f"/v1/standings?at={at}",),
    }
    for suite in service.get("/v1/suites", limit=1)["items"]:
        requests["tables"] = (f"/v1/standings?suite={suite['id']}",)
        requests["entrants"] = (f"/v1/suites/{suite['id']}",)
    figures = {}
    with closing(Connection(service.port)) as connection, PeakMemory(service.process.pid) as memory:
        for name, request in requests.items():
            started = time.perf_counter()
            status, body = connection.request(*request)
            assert status == 200 or (name, status) == ("tables", 413), (name, body)
            if status == 200:
                figures[f"costly_{name}_s"] = time.perf_counter() - started
    return figures | {"costly_mb": memory.megabytes}
