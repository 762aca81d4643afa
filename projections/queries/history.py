"""A run's audit trail: every event that touched it, and what each changed."""

from collections import defaultdict

from ledger.admission.trail import Fact
from ledger.answers.base import Page
from ledger.answers.runs import Change, Changeable, HistoryItem
from projections.queries.first_place import Span, first_place_changes
from projections.queries.paging import NEWEST, Paging
from projections.queries.references import find_run
from projections.queries.snapshot import Snapshot
from projections.queries.statements import signed
from projections.queries.summaries import summary_of
from projections.views.dossier import dossier_of, ingestions_of
from projections.views.rows import STANDING_COLUMNS, RunRow, Standing


def run_history(snapshot: Snapshot, ref: str, paging: Paging) -> Page[HistoryItem]:
    """Oldest first."""
    row, trail = find_run(snapshot, ref), snapshot.trail
    spans = _spans(snapshot, row.facts.id)
    changes: defaultdict[int, list[Change]] = defaultdict(list)
    for (since, _, standing), before in zip(spans, [None, *(span[2] for span in spans)], strict=False):
        changes[since] += changes_between(snapshot, before, standing)
    for index, is_first in first_place_changes(snapshot, row.facts, spans).items():
        changes[index].append(Change(field="firstPlace", before=not is_first, after=is_first))

    direct = _direct_events(snapshot, row)
    touching = {fact.index for fact in direct + _distrusts(snapshot, direct)}
    touching.update(index for index, made in changes.items() if made and index < snapshot.size)
    indexes, cursor = paging.slice(sorted(touching))
    outcomes = {r.fact.index: f" ({r.outcome})" for r in dossier_of(snapshot.connection, trail, row).reruns}
    about_it = {fact.index for fact in direct}
    items = [
        HistoryItem(
            **signed(snapshot, fact),
            type=fact.type,
            summary=summary_of(snapshot, fact) + outcomes.get(fact.index, ""),
            direct=fact.index in about_it,
            changes=changes[fact.index],
        )
        for fact in map(trail.at, indexes)
    ]
    return Page[HistoryItem](items=items, next=cursor)


def changes_between(snapshot: Snapshot, before: Standing | None, after: Standing) -> list[Change]:
    if before is None:
        return [
            Change(field="state", before=None, after=after.state),
            Change(field="evidence", before=None, after=after.evidence),
        ]
    groups = [snapshot.group(standing.group_id).digest for standing in (before, after)]
    fields: dict[Changeable, tuple[str | bool, str | bool]] = {
        "state": (before.state, after.state),
        "evidence": (before.evidence, after.evidence),
        "contested": (bool(before.contested), bool(after.contested)),
        "ranked": (before.score is not None, after.score is not None),
        "group": (groups[0], groups[1]),
    }
    return [Change(field=field, before=was, after=now) for field, (was, now) in fields.items() if was != now]


def _spans(snapshot: Snapshot, run: int) -> list[Span]:
    rows = snapshot.connection.execute(
        f"SELECT until, {STANDING_COLUMNS} FROM past_standings WHERE run = ?1"
        f" UNION ALL SELECT ?2, {STANDING_COLUMNS} FROM runs WHERE id = ?1 ORDER BY 1",
        (run, NEWEST),
    )
    return [
        (since, until, Standing._make(standing)) for until, since, *standing in rows if since < snapshot.size
    ]


def _direct_events(snapshot: Snapshot, row: RunRow) -> list[Fact]:
    """Those that name the run or its protocol, and those that name any of these in turn."""
    trail, digest = snapshot.trail, row.facts.digest
    successions = (
        "SELECT position FROM events WHERE type = 'run.superseded' AND json_extract(data, '$.by') = ?"
    )
    facts = [
        trail.at(ingestion.position) for ingestion in ingestions_of(snapshot.connection, trail, row.facts.id)
    ]
    facts += trail.about(digest) + trail.about(snapshot.group(row.standing.group_id).protocol)
    facts += [trail.at(index) for index in snapshot.column(successions, (digest,)) if index < snapshot.size]
    return facts + [answer for fact in facts for answer in trail.about(fact.id)]


def _distrusts(snapshot: Snapshot, facts: list[Fact]) -> list[Fact]:
    """The revocations that put any of `facts` out of force, or back into it."""
    key = snapshot.trail.key
    return [
        revocation
        for fact in facts
        for revocation in snapshot.trail.about(fact.signer, "key.revoked")
        if key(fact.signer, revocation.index).distrusts(fact.index)
        != key(fact.signer, revocation.index + 1).distrusts(fact.index)
    ]
