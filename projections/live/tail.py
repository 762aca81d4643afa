"""Feeds a projector from the replica, which follows the stream."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ledger import limits
from ledger.disposable import is_damage
from ledger.errors import UnreachableError
from ledger.storage.folder import DataFolder
from ledger.storage.reader import ReplicaReader
from projections.queries.notices import notices_of
from projections.queries.snapshot import Snapshot
from projections.views.projector import Progress, Projector

_BATCH_BYTES = 16 * limits.MIB  # a commit costs nearly the same for one run as for thousands
_NOTICE_BYTES = limits.NATS_MESSAGE_BYTES // 2


class Step(NamedTuple):
    size: int
    notices: list[bytes]  # messages of JSON Lines
    was_reset: bool = False


class Tail:
    def __init__(self, folder: Path) -> None:
        self._path = DataFolder(folder).views
        self.replica = ReplicaReader(DataFolder(folder))
        try:
            self.projector = Projector(self._path)
        except sqlite3.Error as error:
            raise UnreachableError(f"the views cannot be opened: {error}") from None
        self._was_lost = self.projector.size == 0 and self.replica.size > 1

    def step(
        self, *, announce_from: int | None = None, reset: bool = False, replica_is_whole: bool = True
    ) -> Step:
        """Apply one batch. Notices are made for entries from `announce_from` on."""
        try:
            if reset or self._was_lost or not self._path.exists() or self._is_foreign(replica_is_whole):
                self._was_lost = True  # a reset that fails halfway is made again
                self.projector.reset()
                self._was_lost = False
                return Step(0, [], was_reset=True)
            if self.projector.size >= self.replica.size:
                return Step(self.projector.size, [])
            entries = self._batch()
            progress = self.projector.apply(entries, self.replica.root_at(self.projector.size + len(entries)))
            is_news = announce_from is not None and progress.end > announce_from
            return Step(progress.end, list(self._notices(progress, announce_from or 0)) if is_news else [])
        except sqlite3.Error as error:
            if is_damage(error) and not reset:
                return self.step(reset=True)
            raise UnreachableError(f"the views cannot be written: {error}") from None

    def close(self) -> None:
        self.projector.close()
        self.replica.close()

    def _is_foreign(self, replica_is_whole: bool) -> bool:
        """Views may be ahead of a replica that is being restored, but of no other."""
        size = self.projector.size
        if size > self.replica.size:
            return replica_is_whole
        return size > 0 and self.projector.root != self.replica.root_at(size)

    def _batch(self) -> list[bytes]:
        batch, room = [], _BATCH_BYTES
        for entry in self.replica.entries(self.projector.size, self.replica.size):
            batch.append(entry)
            if (room := room - len(entry)) <= 0:
                break
        return batch

    def _notices(self, progress: Progress, first: int) -> Iterator[bytes]:
        message = bytearray()
        for notice in notices_of(Snapshot(self.projector.connection, None, 0), progress):
            if notice.index >= first:
                message += notice.model_dump_json().encode() + b"\n"
            if len(message) > _NOTICE_BYTES:
                yield bytes(message)
                message.clear()
        if message:
            yield bytes(message)
