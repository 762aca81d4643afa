"""Which runs on the ledger a result can be a rerun of."""

from functools import lru_cache
from typing import NamedTuple, cast

from ledger.admission.reruns import mismatch
from ledger.answers.runs import Run
from ledger.client import Client
from ledger.errors import NotFoundError
from ledger.events.inspection import claim_of
from ledger.manifests.environment import ExecutionEnvironment
from ledger.manifests.run import BenchmarkRun

_REMEMBERED = 1024


class Match(NamedTuple):
    candidates: list[str]  # digests
    reason: str  # why there is not exactly one


class Matcher:
    """A file's rows come in clusters of the same work, so the ledger's latest answers are remembered."""

    def __init__(self, ledger: Client) -> None:
        self._ledger = ledger
        self.run = lru_cache(_REMEMBERED)(lambda digest: ledger.run(digest))
        self.environment = lru_cache(_REMEMBERED)(self._environment)
        self._groups = lru_cache(_REMEMBERED)(self._groups_of)
        self._has_workload = lru_cache(_REMEMBERED)(lambda digest: any(ledger.runs(workload=digest, limit=1)))

    def match(self, run: BenchmarkRun, digest: str, environment: ExecutionEnvironment | None) -> Match:
        if environment is None:
            return Match([], "its environment is neither in the files nor on the ledger")
        rerun, hardware = claim_of(run["spec"]), environment["spec"]["hardware"]
        candidates: list[str] = []
        causes: list[str] = []
        for digests in self._groups(rerun.workload, rerun.implementation, rerun.protocol):
            if digest in digests:
                causes.insert(0, "it is on the ledger as a run, and a run cannot be its own rerun")
            if others := [other for other in digests if other != digest]:
                claim, claimed_on = _manifests_of(self.run(others[0]))
                if cause := mismatch(
                    claim_of(claim["spec"]), claimed_on["spec"]["hardware"], rerun, hardware
                ):
                    causes.append(cause.removeprefix("data."))
                else:
                    candidates += others
        if candidates:
            return Match(candidates, f"{len(candidates)} runs match")
        if causes:
            return Match([], causes[0])
        if self._has_workload(rerun.workload):
            return Match([], "no passed, active run of its workload has its implementation and protocol")
        return Match([], "no run has its workload: give the claims' --source, --revision and --suite")

    def _groups_of(self, workload: str, implementation: str, protocol: str) -> list[list[str]]:
        """The runs of one group agree in all that a mismatch turns on, so one of them answers for all."""
        groups: dict[str, list[str]] = {}
        for run in self._ledger.runs(
            workload=workload,
            implementation=implementation,
            protocol=protocol,
            status="passed",
            state="active",
        ):
            groups.setdefault(run.group, []).append(run.digest)
        return list(groups.values())

    def _environment(self, digest: str) -> ExecutionEnvironment | None:
        try:
            manifest = self._ledger.manifest(digest)
        except NotFoundError:
            return None
        return manifest if manifest["kind"] == "ExecutionEnvironment" else None


def _manifests_of(run: Run) -> tuple[BenchmarkRun, ExecutionEnvironment]:
    return cast(BenchmarkRun, run.manifests.run), cast(ExecutionEnvironment, run.manifests.environment)
