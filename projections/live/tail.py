"""Feeds a projector from the replica, which follows the stream."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import islice, starmap
from pathlib import Path
from typing import NamedTuple

from ledger import limits
from ledger.disposable import is_damage
from ledger.errors import UnreachableError
from ledger.node.extracts import Packed
from ledger.storage.folder import DataFolder
from ledger.storage.reader import ReplicaReader
from projections.queries.notices import notices_of
from projections.views.extracts import Sequenced, extract_entry, unpacked
from projections.views.projector import Progress, Projector

_BATCH_BYTES = 16 * limits.MIB  # a commit costs nearly the same for one run as for thousands
_NOTICE_BYTES = limits.NATS_MESSAGE_BYTES // 2
_MESSAGES_AT_ONCE = 8


class Order(NamedTuple):
    """What the next step is to do."""

    end: int | None = None  # the size beyond which it does not go
    extracts: Sequence[Packed] = ()  # of the entries just before `end`, which then need not be read
    announce_from: int | None = None  # the index from which notices are wanted
    reset: bool = False
    replica_is_whole: bool = True


_WHATEVER_IS_NEXT = Order()


class Step(NamedTuple):
    size: int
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
        self._unsent: Iterator[bytes] = iter(())

    def step(self, order: Order = _WHATEVER_IS_NEXT) -> Step:
        """Apply one batch. What was not taken of the last one's notices is dropped."""
        self._unsent = iter(())
        try:
            if (
                order.reset
                or self._was_lost
                or not self._path.exists()
                or self._is_foreign(order.replica_is_whole)
            ):
                self._was_lost = True  # a reset that fails halfway is made again
                self.projector.reset()
                self._was_lost = False
                return Step(0, was_reset=True)
            start, end = self.projector.size, self.replica.size if order.end is None else order.end
            if start >= end:
                return Step(start)
            entries: Iterator[Sequenced]
            if start + len(order.extracts) == end:
                entries = starmap(unpacked, order.extracts)
            else:
                batch = self._batch(end)
                entries, end = map(extract_entry, batch), start + len(batch)
            progress = self.projector.apply(entries, self.replica.root_at(end))
            if order.announce_from is not None and order.announce_from < end:
                self._unsent = self._messages(progress, order.announce_from)
            return Step(end)
        except sqlite3.Error as error:
            if is_damage(error) and not order.reset:
                return self.step(Order(reset=True))
            raise UnreachableError(f"the views cannot be written: {error}") from None

    def notices(self) -> list[bytes]:
        """Some more of the last step's notices, as messages of JSON Lines. One event may cause any number."""
        try:
            return list(islice(self._unsent, _MESSAGES_AT_ONCE))
        except sqlite3.Error as error:
            raise UnreachableError(f"the views cannot be read: {error}") from None

    def close(self) -> None:
        self.projector.close()
        self.replica.close()

    def _is_foreign(self, replica_is_whole: bool) -> bool:
        """Views may be ahead of a replica that is being restored, but of no other."""
        size = self.projector.size
        if size > self.replica.size:
            return replica_is_whole
        return size > 0 and self.projector.root != self.replica.root_at(size)

    def _batch(self, end: int) -> list[bytes]:
        batch, room = [], _BATCH_BYTES
        for entry in self.replica.entries(self.projector.size, end):
            batch.append(entry)
            if (room := room - len(entry)) <= 0:
                break
        return batch

    def _messages(self, progress: Progress, first: int) -> Iterator[bytes]:
        message = bytearray()
        for notice in notices_of(self.projector.connection, progress):
            if notice.index >= first:
                message += notice.model_dump_json().encode() + b"\n"
            if len(message) > _NOTICE_BYTES:
                yield bytes(message)
                message.clear()
        if message:
            yield bytes(message)
