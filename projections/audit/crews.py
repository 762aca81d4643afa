"""Who does the two heavy steps of a replay: this process for a few entries, and workers for many."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Protocol

from ledger.errors import Rejection
from ledger.events.inspection import Event, inspect_entry
from ledger.tlog.tiles import encode_bundle
from ledger.workers import worker_pool
from projections.views.projector import Projector

Inspection = tuple[int, Event] | Rejection

_MOST_INSPECTORS = 2  # more would only wait for the one projector
_BATCHES_IN_FLIGHT = 2  # one being written, and the next at hand


class Crew(Protocol):
    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        """Start on some entries. The result waits for their inspections."""

    def add(self, entry: bytes) -> None:
        """Put the next admitted entry into the batch."""

    def project(self, root: bytes) -> None:
        """Write the batch into the views, now or soon."""

    def finish(self) -> None:
        """Wait until the views hold every batch."""

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, views: Path) -> None:
        self._projector = Projector(views)
        self._batch: list[bytes] = []

    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        return lambda: _inspect(entries)

    def add(self, entry: bytes) -> None:
        self._batch.append(entry)

    def project(self, root: bytes) -> None:
        self._projector.apply(self._batch, root)
        self._batch = []

    def finish(self) -> None:
        pass

    def close(self) -> None:
        self._projector.close()


class Workers:
    """A batch travels as a file beside the views: through a pipe, each side would hold it twice in memory."""

    def __init__(self, views: Path) -> None:
        self._views = views
        self._spools = deque(views.with_name(f".batch-{n}") for n in range(_BATCHES_IN_FLIGHT + 1))
        self._batch = self._spools[0].open("wb")
        self._inspectors = worker_pool(
            max(1, min((os.cpu_count() or 1) - 1, _MOST_INSPECTORS)), yielding=True
        )
        self._projector = worker_pool(1)
        self._in_flight: deque[Future[None]] = deque([self._projector.submit(_open, views)])

    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        return self._inspectors.submit(_inspect, entries).result

    def add(self, entry: bytes) -> None:
        self._batch.write(encode_bundle([entry]))

    def project(self, root: bytes) -> None:
        self._batch.close()
        self._in_flight.append(self._projector.submit(_project, self._views, self._spools[0], root))
        self._wait(_BATCHES_IN_FLIGHT)
        self._spools.rotate()
        self._batch = self._spools[0].open("wb")

    def finish(self) -> None:
        self._in_flight.append(self._projector.submit(_close, self._views))
        self._wait(0)

    def close(self) -> None:
        self._inspectors.shutdown(cancel_futures=True)
        self._projector.shutdown(cancel_futures=True)
        for spool in self._spools:
            spool.unlink(missing_ok=True)
        self._batch.close()

    def _wait(self, in_flight: int) -> None:
        while len(self._in_flight) > in_flight:
            self._in_flight.popleft().result()


def _inspect(entries: list[bytes]) -> list[Inspection]:
    inspections: list[Inspection] = []
    for entry in entries:
        try:
            at, event = inspect_entry(entry)
            # A replay writes no entry, so the envelope need not travel back.
            inspections.append((at, event._replace(envelope=b"")))
        except Rejection as rejection:
            inspections.append(rejection)
    return inspections


_own_projector = cache(Projector)


def _open(views: Path) -> None:
    _own_projector(views)


def _project(views: Path, spool: Path, root: bytes) -> None:
    try:
        _own_projector(views).apply(_spooled(spool), root)
    except BaseException:
        # The next batch is queued already, and must not be written in this one's place.
        _own_projector(views).close()
        raise


def _spooled(spool: Path) -> Iterator[bytes]:
    with spool.open("rb") as file:
        while length := file.read(2):
            yield file.read(int.from_bytes(length))


def _close(views: Path) -> None:
    _own_projector(views).close()
