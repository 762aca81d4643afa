"""Turns admitted entries into views. The views commit together with their position."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ledger.admission.trail import Fact, Trail
from ledger.disposable import open_disposable, remove_database
from ledger.errors import UpgradeRequiredError
from ledger.manifest_index import IndexKeeper
from ledger.sql import insert_rows
from projections.views.dossier import judged_afresh
from projections.views.extracts import Extract, Sequenced
from projections.views.intake import Delivery, Intake
from projections.views.reach import runs_reached
from projections.views.record_book import NewRecord, RecordBook
from projections.views.rows import STANDING_COLUMNS, Standing
from projections.views.schema import FOR_READERS, SCHEMA, VERSION
from projections.views.titles import Titles

_MANIFESTS_AT_ONCE = 500
_RESTAND = f"UPDATE runs SET ({STANDING_COLUMNS}) = (?{', ?' * len(Standing._fields)}) WHERE id = ?"


class Progress(NamedTuple):
    """What one batch of entries did."""

    start: int
    end: int
    records: list[NewRecord]
    restood: list[tuple[int, int]]  # each run whose standing changed, with the index of the cause


class Projector:
    size: int
    root: bytes | None
    _waiting: list[Delivery]  # ingestions that are yet to be stored, all together
    _waiting_manifests: int
    _restood: list[tuple[int, int]]

    def __init__(self, path: Path, *, for_readers: bool = True) -> None:
        self._path, self._for_readers = path, for_readers
        self._open()

    def apply(self, entries: Iterable[Sequenced], root: bytes) -> Progress:
        """Take in the log's next entries, after which its root is `root`: all of them, or none."""
        start, self._restood = self.size, []
        self.connection.execute("BEGIN IMMEDIATE")
        try:
            for at, extract in entries:
                self._apply(at, extract)
            self._deliver()
            self._titles.index_new_runs()
            self._index.merge_if_due()
            records = self._records.settle()
            self.connection.execute("UPDATE progress SET size = ?, root = ?", (self._trail.size, root))
            self.connection.execute("COMMIT")
        except BaseException:
            self.connection.rollback()
            self._resume()
            raise
        self.size, self.root = self._trail.size, root
        return Progress(start, self.size, records, self._restood)

    def reset(self) -> None:
        """Start again from entry 0, in a new file."""
        self.close()
        remove_database(self._path)
        self._open()

    def close(self) -> None:
        self.connection.close()

    def _apply(self, at: int, extract: Extract) -> None:
        index = self._trail.size + len(self._waiting)
        fact = Fact(index, extract.id, at, extract.type, extract.signer, extract.data)
        if extract.unknown:
            raise UpgradeRequiredError(f"entry {index}: {extract.unknown}")
        if extract.artifacts:
            rows = [(digest, index) for digest in extract.artifacts]
            self.connection.executemany("INSERT OR IGNORE INTO artifacts VALUES (?, ?)", rows)
        if fact.type == "manifests.ingested":
            self._waiting.append(Delivery(fact, extract))
            self._waiting_manifests += len(extract.sheets)
            if self._waiting_manifests >= _MANIFESTS_AT_ONCE:
                self._deliver()
            return
        self._deliver()
        self._trail.add(fact)
        if extract.sheets:
            self._intake.take([Delivery(fact, extract)])
        self._titles.follow(self._trail, fact)
        self._restand(runs_reached(self.connection, self._trail, fact), self._trail)

    def _deliver(self) -> None:
        if self._waiting:
            self._trail.add(*(fact for fact, _ in self._waiting))
            for index, runs in sorted(self._intake.take(self._waiting).items()):
                self._restand(runs, Trail(self.connection, index + 1))
            self._waiting, self._waiting_manifests = [], 0

    def _restand(self, runs: set[int], trail: Trail) -> None:
        """Judge runs afresh. A former standing is kept, for the run's history and for questions about the past."""
        index = trail.size - 1
        for judged in judged_afresh(self.connection, trail, runs):
            changed = [(run.id, since, was, now) for (run, since, was), now in judged if now != was]
            insert_rows(
                self.connection,
                "past_standings",
                [(run, index, since, *was) for run, since, was, _ in changed],
            )
            self.connection.executemany(_RESTAND, [(index, *now, run) for run, _, _, now in changed])
            for run, _, was, now in changed:
                self._restood.append((run, index))
                if (now.score, now.group_id, now.position) != (was.score, was.group_id, was.position):
                    self._records.shake(was.group_id)
                    self._records.shake(now.group_id)

    def _open(self) -> None:
        schema = SCHEMA + FOR_READERS if self._for_readers else SCHEMA
        self.connection = open_disposable(self._path, schema, VERSION, cache_mib=32)
        self._resume()

    def _resume(self) -> None:
        self.size, self.root = self.connection.execute("SELECT size, root FROM progress").fetchone()
        self._trail = Trail(self.connection, self.size)
        self._index = IndexKeeper(self.connection)
        self._records = RecordBook(self.connection)
        self._titles = Titles(self.connection, searchable=self._for_readers)
        self._waiting, self._waiting_manifests = [], 0
        self._intake = Intake(self.connection, self._trail, self._records, self._titles)
