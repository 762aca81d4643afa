"""Reporting a plan's results as reruns of the runs on the ledger that they can be reruns of."""

from collections.abc import Iterable, Iterator

from ledger.client import Client, Draft, rerun_of
from ledger.manifests.identity import manifest_digest
from ledger.publishing.ingestion import Destination, account_for_artifacts
from ledger.publishing.matching import Matcher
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
    report, matcher = plan.report, Matcher(ledger)
    for result, bundle in plan.results(attach_to_each=True):
        progress(1)
        environment = result.environment or matcher.environment(result.run["spec"]["environmentDigest"])
        candidates, reason = matcher.match(result.run, result.digest, environment)
        if not candidates or (len(candidates) > 1 and not all_matches):
            report.skipped[AMBIGUOUS if candidates else UNMATCHED] += 1
            listed = report.ambiguous if candidates else report.unmatched
            if len(listed) < LISTED:
                listed.append(Unpaired(result.title, result.external_id, reason, candidates))
            continue
        if result.host is None:
            report.note(f"No host is named, so the reruns say {UNKNOWN_HOST}. Give --host NAME.")
        for digest in candidates:
            yield rerun_of(matcher.run(digest), bundle, result.host or UNKNOWN_HOST)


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
