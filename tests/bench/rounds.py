"""One round of each measurement. Each returns its figures by name."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from ledger.events.envelope import Envelope
from ledger.node.founding import initialise
from ledger.tlog.notes import VerifierKey
from ledger.tlog.receipts import Receipt
from tests.bench import shapes
from tests.bench.load import Connection, PeakMemory, ingest, timed, write_batches
from tests.support.events import ORIGIN, digest
from tests.support.service import Service

KLEDGER = Path(sys.executable).with_name("kledger")
SINGLES, RECEIPTS, GROUP, READS = 20_000, 300, 50_000, 300
SEARCHES = [
    "gemm",
    "rmsnorm n256",
    "submission 100012345",
    "softmax h100",
    "atten",
    "flashinfer moe",
    "nothing",
]
FILTERS = [
    "hardware=h100",
    "source=kernelbot&status=passed",
    "source=sol-execbench&hardware=b200",
    "status=runtime_error",
    "evidence=verified",
    "contested=true",
]


class Rounds:
    def __init__(self, scratch, runs, tlogpeer):
        self.scratch, self.runs, self.tlogpeer = scratch, runs, tlogpeer
        self.tenth = runs // 10
        self._samples = []

    def prepare(self, parts):
        """Sign all that the rounds will send."""
        if "scale" in parts:
            spread = self._sampled(shapes.spread_runs(self.runs + self.tenth))
            for name, tenths in (("first", 1), ("second", 1), ("middle", 7), ("last", 1), ("beyond", 1)):
                runs = (next(spread) for _ in range(tenths * self.tenth))
                write_batches(self.scratch / name, shapes.packed(runs))
        if "groups" in parts:
            write_batches(self.scratch / "spread", shapes.packed(shapes.spread_runs(GROUP, seed=2)))
            write_batches(self.scratch / "native", shapes.packed(shapes.one_group(GROUP, True, seed=3)))
            write_batches(self.scratch / "strict", shapes.packed(shapes.one_group(GROUP, False, seed=4)))
        singles = list(shapes.singly(shapes.spread_runs(SINGLES, seed=5)))
        write_batches(self.scratch / "singles", singles)
        (self.scratch / "lines").write_bytes(b"\n".join(singles))

    def basics(self):
        waits = [timed(subprocess.check_output, [KLEDGER, "--help"]) for _ in range(9)]
        return {"help_s": statistics.median(waits)}

    def singles(self):
        envelopes = list(shapes.singly(shapes.spread_runs(RECEIPTS, seed=6)))
        with self._service() as service, closing(Connection(service.port)) as connection:
            key = VerifierKey.parse(service.vkey)

            def to_a_verified_receipt(envelope):
                receipt = Receipt.verify(connection.json("/v1/events", envelope)["receipt"], key)
                assert envelope in receipt.entry

            peer = [self._tessera()]
            waits = [timed(to_a_verified_receipt, envelope) for envelope in envelopes]
            peer.append(self._tessera())
            rate = SINGLES / ingest(service.port, self.scratch / "singles")
            peer.append(self._tessera())
        envelope = Envelope.parse(envelopes[0])
        signatures = 5000 / timed(lambda: [envelope.is_authentic() for _ in range(5000)])
        return {
            "signatures_per_s_a_core": signatures,
            "events_percent_of_signature_rate": 100 * rate / (signatures * os.cpu_count()),
            "receipt_p50_ms": statistics.median(waits) * 1000,
            "tessera_receipt_p50_ms": statistics.mean(sample["receipt_p50_ms"] for sample in peer[:2]),
            "events_per_s": rate,
            "tessera_beside_events_per_s": statistics.mean(sample["entries_per_s"] for sample in peer[1:]),
        }

    def groups(self):
        figures = {}
        for name in ("spread", "native", "strict"):
            with self._service() as service, closing(Connection(service.port)) as connection:
                figures[f"{name}_runs_per_s"] = GROUP / ingest(service.port, self.scratch / name)
                if name != "spread":
                    runs = connection.json("/v1/runs?limit=50")["items"]
                    paths = [
                        f"/v1/{path}"
                        for r in runs
                        for path in (f"runs/{r['digest']}", f"groups/{r['group']}")
                    ]
                    figures[f"{name}_slowest_read_ms"] = (
                        max(timed(connection.json, path) for path in paths) * 1000
                    )
        return figures

    def scale(self):
        with self._service() as service:
            with PeakMemory(service.process.pid) as memory:
                figures = self._bulk(service)
                assert service.get("/v1/stats")["runs"] == self.runs
                size = service.get("/v1/ledger")["size"]
            service.stop()
            figures |= self._bytes_on_disk(service.data)
            figures["restart_s"] = timed(service.start)
            with PeakMemory(service.process.pid) as later, ThreadPoolExecutor(1) as background:
                figures |= self._audit(service)
                figures |= self._reads(service, size, "idle", lambda count: count < READS)
                figures |= self._reads(service, size, "past", lambda count: count < READS, at=size * 3 // 4)
                ingesting = background.submit(ingest, service.port, self.scratch / "beyond")
                figures |= self._reads(service, size, "busy", lambda count: not ingesting.done())
                ingesting.result()
                figures |= self._invalidation(service)
        return figures | {"service_mb": max(memory.megabytes, later.megabytes)}

    def _bulk(self, service):
        seconds, peer = {}, [self._tessera()]
        for name in ("first", "second", "middle"):
            seconds[name] = ingest(service.port, self.scratch / name)
            peer.append(self._tessera())
        # The second tenth is long past, and the machine's speed has drifted. So two young ledgers repeat it,
        # one on each side of the last tenth.
        with self._service() as before, self._service() as after:
            for young in (before, after):
                ingest(young.port, self.scratch / "first")
            early = [ingest(before.port, self.scratch / "second")]
            seconds["last"] = ingest(service.port, self.scratch / "last")
            early.append(ingest(after.port, self.scratch / "second"))
        peer.append(self._tessera())
        return {
            "ingest_s": sum(seconds.values()),
            "bulk_runs_per_s": self.runs / sum(seconds.values()),
            "tessera_beside_bulk_per_s": statistics.mean(sample["entries_per_s"] for sample in peer),
            "early_runs_per_s": self.tenth / statistics.mean(early),
            "late_runs_per_s": self.tenth / seconds["last"],
        }

    def _tessera(self):
        """Measured on both sides of what it is compared with, since a shared machine's speed drifts."""
        os.sync()
        command = [self.tlogpeer, "bench", self.scratch / "lines"]
        return json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))

    def _reads(self, service, size, label, goes_on, at=None):
        chance, waits = random.Random(label), {}
        with closing(Connection(service.port)) as connection:

            def read(kind, path):
                started = time.perf_counter()
                status, body = connection.request(path + f"{'&' if '?' in path else '?'}at={at}" * bool(at))
                waits.setdefault(kind, []).append(time.perf_counter() - started)
                assert status == 200, (path, body)
                return body

            while goes_on(len(waits.get("run", ()))):
                run = chance.choice(self._samples[: len(self._samples) // 2] if at else self._samples)
                group = json.loads(read("run", f"/v1/runs/{run}"))["group"]
                read("history", f"/v1/runs/{run}/history")
                read("receipt", f"/v1/events/{chance.randrange(at or size)}/receipt")
                read("group", f"/v1/groups/{group}")
                read("list", f"/v1/runs?{chance.choice(FILTERS)}")
                read("search", f"/v1/runs?q={chance.choice(SEARCHES).replace(' ', '+')}")
        p99 = {
            kind: statistics.quantiles(times, n=100, method="inclusive")[-1] for kind, times in waits.items()
        }
        figures = {f"{label}_{kind}_p99_ms": seconds * 1000 for kind, seconds in p99.items()}
        return figures | {f"{label}_reads_of_a_kind": len(waits["run"])}

    def _audit(self, service):
        command = [KLEDGER, "audit", service.url, "--vkey", service.vkey, "--json"]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as audit, PeakMemory(audit.pid) as memory:
            report = json.load(audit.stdout)
        assert (audit.returncode, report["stats"]["runs"]) == (0, self.runs)
        return {"audit_s": time.perf_counter() - started, "audit_mb": memory.megabytes}

    def _invalidation(self, service):
        data = {"protocol": digest(shapes.PROTOCOLS[0]), "reason": "a benchmark"}
        before = service.get("/v1/stats")
        with closing(Connection(service.port)) as connection:
            seconds = timed(
                lambda: connection.await_views(service.post("protocol.invalidated", data).json()["index"] + 1)
            )
        assert service.get("/v1/stats")["records"] < before["records"]
        return {"invalidation_s": seconds, "invalidated_runs": self._under_first_protocol}

    def _bytes_on_disk(self, data):
        def size_of(pattern):
            return sum(path.stat().st_size for path in data.glob(pattern) if path.is_file()) / self.runs

        parts = {
            "stream": "nats/**/*",
            "replica": "replica.db*",
            "admission": "admission.db*",
            "views": "views.db*",
        }
        return {f"{name}_bytes_a_run": size_of(pattern) for name, pattern in parts.items()}

    def _sampled(self, runs):
        self._under_first_protocol, first = 0, digest(shapes.PROTOCOLS[0])
        for number, run in enumerate(runs):
            self._under_first_protocol += run["spec"]["protocolDigest"] == first
            if number % 97 == 0 and number < self.runs:
                self._samples.append(digest(run))
            yield run

    @contextmanager
    def _service(self):
        """The default `kledger serve` on a new ledger, with the usual protocols and environments."""
        data = Path(tempfile.mkdtemp(dir=self.scratch))
        shapes.OWNER.save(data / "admin.key")
        initialise(data, ORIGIN)
        try:
            with Service(data) as service:
                service.http.post("/v1/events", content=shapes.groundwork()).raise_for_status()
                yield service
        finally:
            shutil.rmtree(data)
