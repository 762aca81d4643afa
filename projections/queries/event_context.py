"""One event in its surroundings: the runs that it is about, and the events that answer it."""

from ledger.answers.base import Answer
from ledger.answers.log import EventOutline
from ledger.answers.runs import RunItem
from projections.queries.events import outline_of
from projections.queries.references import find_event, find_run
from projections.queries.runs import run_items
from projections.queries.snapshot import Snapshot
from projections.views.reach import CARRIED


class EventContext(Answer):
    runs: list[RunItem]
    """Those that it carries or names."""
    subject: EventOutline | None
    """The event that it withdraws or resolves."""
    answers: list[EventOutline]
    """The events that withdraw or resolve it."""
    text_dropped: bool
    """Whether it is withdrawn by now, which hides its own words at every size."""


def event_context(snapshot: Snapshot, ref: str) -> EventContext:
    fact, trail = find_event(snapshot, ref), snapshot.trail
    if fact.type == "manifests.ingested":
        rows = snapshot.run_rows(f"id IN ({CARRIED}) ORDER BY id", (fact.index,))
    else:
        named = (fact.data.get(field) for field in ("of", "run", "by"))
        rows = [find_run(snapshot, digest) for digest in named if isinstance(digest, str)]
    answered = fact.data.get("event") or fact.data.get("dispute")
    subject = trail.find(answered) if answered else None
    return EventContext(
        runs=run_items(snapshot, rows),
        subject=outline_of(snapshot, subject) if subject else None,
        answers=[outline_of(snapshot, answer) for answer in trail.about(fact.id)],
        text_dropped=snapshot.latest.withdrawal_of(fact) is not None,
    )
