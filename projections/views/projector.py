"""Turns admitted entries into views. The views commit together with their position."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ledger.admission.trail import Fact, Trail
from ledger.disposable import open_disposable, remove_database
from ledger.errors import UpgradeRequiredError
from projections.views.dossier import dossier_of, standing_of
from projections.views.extracts import Extract, Sequenced
from projections.views.intake import Delivery, Intake
from projections.views.reach import runs_reached
from projections.views.record_book import NewRecord, RecordBook
from projections.views.rows import STANDING_COLUMNS, Standing, run_row
from projections.views.schema import FOR_READERS, SCHEMA, VERSION
from projections.views.titles import Titles

_MANIFESTS_AT_ONCE = 500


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
        for run in sorted(runs_reached(self.connection, self._trail, fact)):
            self._restand(run, self._trail)

    def _deliver(self) -> None:
        if self._waiting:
            self._trail.add(*(fact for fact, _ in self._waiting))
            for index, runs in sorted(self._intake.take(self._waiting).items()):
                then = Trail(self.connection, index + 1)
                for run in sorted(runs):
                    self._restand(run, then)
            self._waiting, self._waiting_manifests = [], 0

    def _restand(self, run: int, trail: Trail) -> None:
        """Judge a run afresh. Its former standing is kept, for its history and for questions about the past."""
        row = run_row(self.connection.execute("SELECT * FROM runs WHERE id = ?", (run,)).fetchone())
        was, now = row.standing, standing_of(row.facts, dossier_of(self.connection, trail, row))
        if now == was:
            return
        index = trail.size - 1
        self._restood.append((run, index))
        places = ", ".join("?" * (1 + len(Standing._fields)))
        self.connection.execute(
            f"INSERT INTO past_standings VALUES (?, ?, {places})", (run, index, row.since, *was)
        )
        self.connection.execute(
            f"UPDATE runs SET ({STANDING_COLUMNS}) = ({places}) WHERE id = ?", (index, *now, run)
        )
        if (now.score, now.group_id, now.position) != (was.score, was.group_id, was.position):
            self._records.shake(was.group_id)
            self._records.shake(now.group_id)

    def _open(self) -> None:
        schema = SCHEMA + FOR_READERS if self._for_readers else SCHEMA
        self.connection = open_disposable(self._path, schema, VERSION, cache_mib=40)
        self._resume()

    def _resume(self) -> None:
        self.size, self.root = self.connection.execute("SELECT size, root FROM progress").fetchone()
        self._trail = Trail(self.connection, self.size)
        self._records = RecordBook(self.connection)
        self._titles = Titles(self.connection, searchable=self._for_readers)
        self._waiting, self._waiting_manifests = [], 0
        self._intake = Intake(self.connection, self._trail, self._records, self._titles)
