"""Who does the two heavy steps of a replay: this process for a few entries, and workers for many."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Protocol

from ledger.errors import Rejection
from ledger.events.inspection import Event, inspect_entry
from ledger.workers import worker_pool
from projections.views.projector import Projector

Inspection = tuple[int, Event] | Rejection

_MOST_INSPECTORS = 2  # more would only wait for the one projector
_BATCHES_IN_FLIGHT = 2  # one being written, and the next at hand


class Crew(Protocol):
    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        """Start on some entries. The result waits for their inspections."""

    def project(self, entries: list[bytes], root: bytes) -> None:
        """Write the next admitted entries into the views, now or soon."""

    def finish(self) -> None:
        """Wait until the views hold all that they were given."""

    def close(self) -> None: ...


class ThisProcess:
    def __init__(self, views: Path) -> None:
        self._projector = Projector(views)

    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        return lambda: _inspect(entries)

    def project(self, entries: list[bytes], root: bytes) -> None:
        self._projector.apply(entries, root)

    def finish(self) -> None:
        pass

    def close(self) -> None:
        self._projector.close()


class Workers:
    def __init__(self, views: Path) -> None:
        self._views = views
        self._inspectors = worker_pool(max(1, min((os.cpu_count() or 1) - 1, _MOST_INSPECTORS)))
        self._projector = worker_pool(1)
        self._in_flight: deque[Future[None]] = deque()

    def inspect(self, entries: list[bytes]) -> Callable[[], list[Inspection]]:
        return self._inspectors.submit(_inspect, entries).result

    def project(self, entries: list[bytes], root: bytes) -> None:
        if len(self._in_flight) >= _BATCHES_IN_FLIGHT:
            self._in_flight.popleft().result()
        self._in_flight.append(self._projector.submit(_project, self._views, entries, root))

    def finish(self) -> None:
        self._in_flight.append(self._projector.submit(_close, self._views))
        while self._in_flight:
            self._in_flight.popleft().result()

    def close(self) -> None:
        self._inspectors.shutdown(cancel_futures=True)
        self._projector.shutdown(cancel_futures=True)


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


def _project(views: Path, entries: list[bytes], root: bytes) -> None:
    try:
        _own_projector(views).apply(entries, root)
    except BaseException:
        # The next batch is queued already, and must not be written in this one's place.
        _own_projector(views).close()
        raise


def _close(views: Path) -> None:
    _own_projector(views).close()
