"""A node's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ledger.events.verdict import Verdict

_COMMIT_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 3)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._verdicts = Counter(
            "kledger_verdicts", "Verdicts given by this node", ["status", "code"], registry=registry
        )
        self.commit_seconds = Histogram(
            "kledger_commit_seconds",
            "From admitting a block's first event to answering",
            buckets=_COMMIT_BUCKETS,
            registry=registry,
        )
        self.size = Gauge("kledger_log_size", "Entries under the latest checkpoint", registry=registry)
        self.ready = Gauge("kledger_ready", "1 while this node takes writes", registry=registry)
        self.active = Gauge("kledger_sequencer_active", "1 on the active sequencer", registry=registry)
        self.lost_races = Counter(
            "kledger_lost_races", "Commits given up because another writer came first", registry=registry
        )
        self.skipped = Counter(
            "kledger_skipped_messages", "Messages on the log stream that are not the log", registry=registry
        )

    def count(self, verdicts: Iterable[Verdict]) -> None:
        for labels, count in Tally((verdict.status, verdict.code or "") for verdict in verdicts).items():
            self._verdicts.labels(*labels).inc(count)
