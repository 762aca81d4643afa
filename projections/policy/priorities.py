"""Where a runner's GPU time is best spent."""

from ledger.answers.runs import QueueReason, RunItem

LARGE_LEAD = 2.0  # a first place this many times better than the next value is more often a flaw than a feat


def reasons_to_rerun(run: RunItem, lead: float | None, *, disputed: bool) -> list[QueueReason]:
    """Most pressing first. `lead` is that of a first place over the next rank."""
    is_unverified_first = run.rank == 1 and run.evidence in ("reported", "reproducible")
    applies: dict[QueueReason, bool] = {
        "CONTESTED": run.contested,
        "DISPUTED": disputed,
        "LARGE_LEAD": is_unverified_first and lead is not None and lead >= LARGE_LEAD,
        "UNVERIFIED_FIRST": is_unverified_first,
        "STALE": run.stale,
    }
    return [reason for reason, holds in applies.items() if holds]
