"""Reporting a plan's results as reruns of the runs on the ledger that they can be reruns of."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

from ledger.admission.reruns import mismatch
from ledger.answers.runs import Run
from ledger.client import Client, Draft, rerun_of
from ledger.errors import NotFoundError
from ledger.events.inspection import claim_of
from ledger.importers import Result
from ledger.manifests.environment import ExecutionEnvironment
from ledger.manifests.identity import manifest_digest
from ledger.manifests.run import BenchmarkRun
from ledger.publishing.ingestion import Destination, account_for_artifacts
from ledger.publishing.plan import Plan, Progress
from ledger.publishing.report import LISTED, Unpaired

UNKNOWN_HOST = "unknown"
UNMATCHED = "it is a rerun of no run on the ledger"
AMBIGUOUS = "it could be a rerun of several runs; --all-matches reports it for each"


def report_reruns(
    plan: Plan, ledger: Client, to: Destination | None, all_matches: bool, progress: Progress
) -> None:
    """Matches against `ledger` and sends to `to`, or in a dry run nowhere. Fails if nothing matches."""
    report, drafts = plan.report, _match(plan, ledger, all_matches, progress)
    if to is None:
        report.accepted = sum(1 for _ in drafts)
    else:
        _send(plan, drafts, to, ledger)
    report.failed |= not (report.accepted or report.duplicate or report.signed)


def _match(plan: Plan, ledger: Client, all_matches: bool, progress: Progress) -> Iterator[Draft]:
    """A rerun for each result that has one candidate. The others are listed in the report."""
    report = plan.report
    for result, bundle in plan.results(attach_to_each=True):
        progress(1)
        result = replace(result, environment=result.environment or _environment_of(result, ledger))
        candidates, reason = _candidates(result, ledger)
        if not candidates or (len(candidates) > 1 and not all_matches):
            report.skipped[AMBIGUOUS if candidates else UNMATCHED] += 1
            listed = report.ambiguous if candidates else report.unmatched
            if len(listed) < LISTED:
                listed.append(Unpaired(result.title, _external_id(result), reason, candidates))
            continue
        if result.host is None:
            report.note(f"No host is named, so the reruns say {UNKNOWN_HOST}. Give --host NAME.")
        bundle = replace(bundle, manifests=result.manifests())
        for digest in candidates:
            yield rerun_of(ledger.run(digest), bundle, result.host or UNKNOWN_HOST)


def _send(plan: Plan, drafts: Iterable[Draft], to: Destination, ledger: Client) -> None:
    report, landed = plan.report, []
    for submission in to.send_all(drafts, receipts=False):
        if submission.status == "rejected":
            report.refused(submission.code, submission.message or "", 1)
        elif submission.status == "signed":
            report.signed += 1
        else:
            report.accepted += submission.status == "accepted"
            report.duplicate += submission.status != "accepted"
            landed.append((submission.draft.data["of"], manifest_digest(submission.draft.data["run"])))
        account_for_artifacts(plan, submission)
    for claim, digest in landed:
        for rerun in [rerun for rerun in ledger.run(claim).reruns if rerun.digest == digest][-1:]:
            report.outcomes[rerun.outcome] += 1
            if not rerun.counts:
                report.note(f"Some reruns do not count towards evidence: {rerun.not_counted}.")


def _candidates(result: Result, ledger: Client) -> tuple[list[str], str]:
    """The digests of the runs that `result` can be a rerun of, and in words why there is not just one."""
    if result.environment is None:
        return [], "its environment is neither in the files nor on the ledger"
    rerun, hardware = claim_of(result.run["spec"]), result.environment["spec"]["hardware"]
    causes: dict[str, str | None] = {}  # by group, whose runs agree in all that a mismatch turns on
    candidates, reason = [], None
    for run in ledger.runs(
        workload=rerun.workload, implementation=rerun.implementation, status="passed", state="active"
    ):
        if run.group not in causes:
            claim, environment = _manifests_of(ledger.run(run.digest))
            causes[run.group] = mismatch(
                claim_of(claim["spec"]), environment["spec"]["hardware"], rerun, hardware
            )
        if run.digest == result.digest:
            reason = "it is on the ledger as a run, and a run cannot be its own rerun"
        elif cause := causes[run.group]:
            reason = reason or cause
        else:
            candidates.append(run.digest)
    if candidates:
        return candidates, f"{len(candidates)} runs match"
    return [], reason or _why_none(result, ledger)


def _why_none(result: Result, ledger: Client) -> str:
    if any(ledger.runs(workload=result.run["spec"]["workloadDigest"], limit=1)):
        return "no passed, active run has its implementation; check --implementation and its revision"
    return "no run has its workload; give the --source, --revision and --suite that the claims were imported with"


def _manifests_of(run: Run) -> tuple[BenchmarkRun, ExecutionEnvironment]:
    return cast(BenchmarkRun, run.manifests.run), cast(ExecutionEnvironment, run.manifests.environment)


def _environment_of(result: Result, ledger: Client) -> ExecutionEnvironment | None:
    try:
        manifest = ledger.manifest(result.run["spec"]["environmentDigest"])
    except NotFoundError:
        return None
    return manifest if manifest["kind"] == "ExecutionEnvironment" else None


def _external_id(result: Result) -> str | None:
    spec = result.run["spec"]
    return spec["sourceNative"].get("externalId") if "sourceNative" in spec else None
