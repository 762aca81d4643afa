"""Inspection for a busy service: small work at once, bulk work in worker processes."""

import asyncio
import os
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool

from more_itertools import constrained_batches

from ledger.admission.inspection import Event, Extractor, Inspected, inspect_all, inspect_share
from ledger.errors import UnreachableError
from ledger.limits import KIB
from ledger.workers import worker_pool

_INLINE_BYTES = 16 * KIB  # inspected sooner than it could be sent to a worker and back
_SHARE_BYTES = 256 * KIB
_MOST_WORKERS = 3  # more would only wait for admission and the projector


class InspectionPool:
    def __init__(self, extractor: Extractor | None = None) -> None:
        self._extractor = extractor
        self._workers: Executor | None = None

    async def inspect(self, envelopes: list[bytes]) -> list[Inspected]:
        """One answer for each envelope, in order."""
        if sum(map(len, envelopes)) <= _INLINE_BYTES and len(envelopes) <= 16:
            return inspect_all(envelopes, self._extractor)
        workers = self._workers = self._workers or inspectors()
        loop = asyncio.get_running_loop()
        try:
            shares = [
                loop.run_in_executor(workers, inspect_share, share, self._extractor)
                for share in shares_of(envelopes)
            ]
            found = [inspected for share in await asyncio.gather(*shares) for inspected in share]
        except BrokenProcessPool as error:
            if self._workers is workers:
                self.close()
            raise UnreachableError("an inspection worker died; nothing was admitted, send again") from error
        for event, raw in zip(found, envelopes, strict=True):
            if isinstance(event, Event):
                event.envelope = event.envelope or raw
        return found

    def close(self) -> None:
        if self._workers:
            self._workers.shutdown(cancel_futures=True)
            self._workers = None


def inspectors() -> Executor:
    return worker_pool(min(os.cpu_count() or 1, _MOST_WORKERS), yielding=True)


def shares_of(envelopes: list[bytes]) -> list[list[bytes]]:
    return list(map(list, constrained_batches(envelopes, _SHARE_BYTES, strict=False))) or [[]]
