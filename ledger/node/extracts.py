"""What inspection extracted from the latest entries, kept until whoever projects the log asks for it."""

from collections import deque

from ledger.limits import MIB

Packed = tuple[int, bytes]  # an entry's time, and its extract

_MOST_BYTES = 16 * MIB


class Extracts:
    """Only ever a short cut: what is not here, as after a restart or a long lag, is in the replica."""

    def __init__(self) -> None:
        self._held: deque[Packed] = deque()
        self._start = self._bytes = 0

    def add(self, start: int, extracts: list[Packed]) -> None:
        """Those of the entries from index `start` on, which are committed."""
        if start != self._start + len(self._held):
            self._held.clear()
            self._start, self._bytes = start, 0
        self._held += extracts
        self._bytes += sum(len(extract) for _, extract in extracts)
        while self._bytes > _MOST_BYTES:
            self._take_oldest()

    def take(self, start: int, end: int, most_bytes: int) -> tuple[int, list[Packed]]:
        """Where a step from `start` toward `end` should stop, and the extracts up to there if they are here."""
        while self._held and self._start < start:
            self._take_oldest()
        if not self._held or self._start > start:
            return min(self._start, end) if self._held else end, []
        taken, floor = [], self._bytes - most_bytes
        while self._held and self._bytes > floor:
            taken.append(self._take_oldest())
        return self._start, taken

    def _take_oldest(self) -> Packed:
        oldest = self._held.popleft()
        self._start += 1
        self._bytes -= len(oldest[1])
        return oldest
