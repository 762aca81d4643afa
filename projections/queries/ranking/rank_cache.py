"""Kept from one question to the next: the ranks of large groups while they stay the same, and past standings."""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

# A group's id, how many ranked runs it has, and an index since which none has joined them. From then on runs
# can only leave, so no two states are alike.
GroupState = tuple[int, int, int]

SHORTEST = 100  # ties; fewer are walked again in no time
_MOST_TIES = 2_000_000  # of 12 bytes each
_MOST_STANDINGS = 8

StandingRow = tuple[str, int, int, int]  # a name, with its runs, firsts and records


class RankTable(NamedTuple):
    """The first ties of a group, in rank order."""

    ends: "array[float]"  # the worst score in each
    sizes: "array[int]"


class RankCache:
    """For one history, and any thread."""

    def __init__(self) -> None:
        self._tables: OrderedDict[GroupState, RankTable] = OrderedDict()
        self._ties = 0
        self._standings: dict[Hashable, list[StandingRow]] = {}
        self._lock = threading.Lock()

    def get(self, state: GroupState) -> RankTable | None:
        with self._lock:
            if table := self._tables.get(state):
                self._tables.move_to_end(state)
            return table

    def keep(self, state: GroupState, table: RankTable) -> None:
        """It takes the place of a shorter one. Those that were not used for longest make room."""
        if len(table.ends) >= SHORTEST:
            with self._lock:
                shorter = self._tables.pop(state, None)
                self._ties += len(table.ends) - (len(shorter.ends) if shorter else 0)
                while self._ties > _MOST_TIES and self._tables:
                    self._ties -= len(self._tables.popitem(last=False)[1].ends)
                self._tables[state] = table

    def standings(self, question: Hashable, work_out: Callable[[], list[StandingRow]]) -> list[StandingRow]:
        if (rows := self._standings.get(question)) is None:
            rows = work_out()
            with self._lock:
                kept = list(self._standings.items())[1 - _MOST_STANDINGS :]
                self._standings = dict([*kept, (question, rows)])
        return rows
