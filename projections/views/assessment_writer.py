"""Judges runs afresh. A former assessment is kept, for the run's history and for questions about the past."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from more_itertools import map_reduce

from ledger.admission.event_table import EventTable
from ledger.admission.event_types import Affects, event_types
from ledger.events.logged import LoggedEvent
from ledger.events.types import EventType
from ledger.storage.manifest_index import manifests_among
from ledger.storage.sql import insert_rows, json_list
from projections.policy.bearings import bearings_of
from projections.policy.counting import JudgedRerun
from projections.views.affected import directly_affected_runs, runs_paired_with
from projections.views.assessments import SomeReruns, assess, in_context
from projections.views.deferred import has_deferred, rewrite
from projections.views.markings import Markings, markings_of
from projections.views.rows import ASSESSMENT_COLUMNS, Assessment, RunFacts

_LISTED = "(SELECT value FROM json_each(?1))"
_REASSESS = f"UPDATE runs SET ({ASSESSMENT_COLUMNS}) = (?{', ?' * len(Assessment._fields)}) WHERE id = ?"
_PAIR = f"""
    INSERT OR IGNORE INTO pairings SELECT id, ?2 FROM {manifests_among("SELECT ?1 AS value")}
"""
_DEFERRED = "SELECT cause, run, its_group FROM deferred"
# Steps through the index from one way to the next, and takes the heaviest of each.
_DECISIVE = """
    WITH RECURSIVE ways (way) AS (
        SELECT min(way) FROM bearings WHERE run = ?1
        UNION ALL SELECT (SELECT min(way) FROM bearings WHERE run = ?1 AND way > ways.way) FROM ways WHERE way NOT NULL
    )
    SELECT (SELECT position FROM bearings WHERE run = ?1 AND way = ways.way ORDER BY weight DESC LIMIT 1)
    FROM ways WHERE way NOT NULL
"""


class Move(NamedTuple):
    """What one event is about to change."""

    cause: int  # its index
    runs: Sequence[int]  # those that had their assessment from an earlier event
    displaced: Collection[int]  # those whose rank, state or signer may change
    groups: set[int]  # which the displaced are in, or are moving to


class AssessmentWriter:
    def __init__(self, connection: sqlite3.Connection, before_move: Callable[[Move], None]) -> None:
        self._connection, self._before_move = connection, before_move

    def follow(self, events: EventTable, event: LoggedEvent) -> None:
        """`event` is the last of `events`, and no ingestion."""
        subject = events.find(event.data["event"]) if event.type == EventType.EVENT_WITHDRAWN else event
        assert subject  # admission refuses the withdrawal of an unknown event
        affects = event_types()[subject.type].affects
        if affects in (Affects.CARRIED_RUNS, Affects.PROTOCOL_RUNS, Affects.TOGGLED_RUNS):
            self._mark(events, markings_of(self._connection, events, event))
            return
        runs = directly_affected_runs(self._connection, events, event)
        if event.type == EventType.RERUN_REPORTED and "reference" in event.data:
            self._connection.execute(_PAIR, (event.data["reference"]["of"], *runs))
        if affects in (Affects.TARGET_RUN, Affects.ARTIFACT_RUNS):
            # No other rerun is judged otherwise than before, so those that were decisive still are.
            self._connection.execute("DELETE FROM bearings WHERE position = ?", (subject.index,))
            self._judge_with_pairings(events, runs, partial(self._decisive, events, subject))
        else:
            self.reassess(events, runs)

    def rewrite_deferred(self, most: int | None) -> None:
        """A group at a time, so that few are left half done. Its newest runs go first, since few are records."""
        self._rewrite(f"{_DEFERRED} ORDER BY its_group DESC, run DESC LIMIT ?", -1 if most is None else most)

    def reassess(self, events: EventTable, runs: set[int]) -> None:
        self._judge_with_pairings(events, runs, None)

    def _judge_with_pairings(self, events: EventTable, runs: set[int], only: SomeReruns | None) -> None:
        if swayed := self._judge(events, runs, only):
            self._judge(events, runs_paired_with(self._connection, swayed), None)

    def _judge(self, events: EventTable, runs: set[int], only: SomeReruns | None) -> set[int]:
        """Returns those that may have begun or ceased to stand as a reference."""
        index, swayed = events.size - 1, set[int]()
        self._catch_up(runs)
        for some in in_context(self._connection, events, runs, only):
            self._weigh([(row.facts.id, rerun) for row, context in some for rerun in context.reruns])
            judged = ((run.id, since, was, assess(run, context)) for (run, since, was), context in some)
            changed = [(run, since, was, now) for run, since, was, now in judged if now != was]
            # A run that this event has moved already keeps the assessment that it had before as its former one.
            former = [(run, index, since, *was) for run, since, was, _ in changed if since < index]
            displaced = {run: (was, now) for run, _, was, now in changed if _place_of(was) != _place_of(now)}
            groups = {each.group_id for both in displaced.values() for each in both}
            self._before_move(Move(index, [row[0] for row in former], displaced, groups))
            insert_rows(self._connection, "past_assessments", former)
            self._connection.executemany(_REASSESS, [(index, *now, run) for run, _, _, now in changed])
            swayed.update(displaced)
        return swayed

    def _mark(self, events: EventTable, markings: Markings) -> None:
        self._judge(events, markings.others, None)
        for mark, runs in markings.toggled.items():
            self._catch_up(runs)
            rows = [(run, group, events.size - 1, mark) for run, group in sorted(runs.items())]
            insert_rows(self._connection, "deferred", rows)

    def _catch_up(self, runs: Iterable[int]) -> None:
        """A run takes its assessments in the order of the log."""
        if has_deferred(self._connection):
            self._rewrite(f"{_DEFERRED} WHERE run IN {_LISTED}", json_list(runs))

    def _rewrite(self, query: str, value: object) -> None:
        for cause, rows in map_reduce(self._connection.execute(query, (value,)), itemgetter(0)).items():
            runs = sorted(run for _, run, _ in rows)
            self._before_move(Move(cause, runs, runs, {group for _, _, group in rows}))
            rewrite(self._connection, runs)

    def _decisive(self, events: EventTable, subject: LoggedEvent, run: RunFacts) -> list[LoggedEvent]:
        indexes = {index for [index] in self._connection.execute(_DECISIVE, (run.id,))}
        if subject.type == EventType.RERUN_REPORTED and subject.data["of"] == run.digest:
            indexes.add(subject.index)
        return list(map(events.at, sorted(indexes)))

    def _weigh(self, reruns: Sequence[tuple[int, JudgedRerun]]) -> None:
        if reruns:
            indexes = json_list(rerun.event.index for _, rerun in reruns)
            self._connection.execute(f"DELETE FROM bearings WHERE position IN {_LISTED}", (indexes,))
            rows = [(r.event.index, run, *bearing) for run, r in reruns for bearing in bearings_of(r)]
            insert_rows(self._connection, "bearings", rows)


def _place_of(assessment: Assessment) -> tuple[int, int, str]:
    """Its signer, state and score follow from these."""
    return assessment.group_id, assessment.position, assessment.ineligible
