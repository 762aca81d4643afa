"""The changes that a batch of entries made, as notices for subscribers."""

from collections.abc import Iterator

from ledger.answers.log import Notice
from ledger.disposable import json_list
from ledger.encoding.canonical import as_doubles
from projections.queries.history import changes_between
from projections.queries.snapshot import Snapshot
from projections.views.projector import Progress
from projections.views.rows import STANDING_COLUMNS, Standing


def notices_of(snapshot: Snapshot, progress: Progress) -> Iterator[Notice]:
    """A record that was set and broken within one batch goes unmentioned."""
    named = snapshot.connection.execute(_NAMES, (json_list(new.record.run for new in progress.records),))
    for (_, record, previous), (run, group_id) in zip(progress.records, named, strict=True):
        before = as_doubles(abs(previous.score)) if previous else None
        index = record.position if record.position >= progress.start else progress.end - 1
        yield Notice(
            kind="record",
            index=index,
            run=run,
            group=group_id,
            before=before,
            after=as_doubles(abs(record.score)),
        )
    for run_id, index in progress.restood:
        run = snapshot.value("SELECT digest FROM runs WHERE id = ?", (run_id,))
        was, now = (Standing._make(row[1:]) for row in snapshot.connection.execute(_AROUND, (run_id, index)))
        for change in changes_between(snapshot, was, now):
            if change.field in ("state", "evidence", "contested") and change.after is not None:
                group_id = snapshot.group(now.group_id).digest
                yield Notice(
                    kind=change.field,
                    index=index,
                    run=run,
                    group=group_id,
                    before=change.before,
                    after=change.after,
                )


_NAMES = (
    "SELECT runs.digest, groups.digest FROM json_each(?) AS listed"
    " CROSS JOIN runs ON runs.id = listed.value CROSS JOIN groups ON groups.id = group_id"
)
# The standing that the event at ?2 ended, and the one that it began.
_AROUND = (
    f"SELECT {STANDING_COLUMNS} FROM past_standings WHERE run = ?1 AND ?2 IN (since, until)"
    f" UNION ALL SELECT {STANDING_COLUMNS} FROM runs WHERE id = ?1 AND since = ?2 ORDER BY 1"
)
