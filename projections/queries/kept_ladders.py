"""The ranks of large groups, kept from one question to the next for as long as the group stays the same."""

import threading
from array import array
from typing import NamedTuple

# A group's id, how many runs it has, and the latest index at which one got its standing. Whatever changes
# its ranks either gives one of its runs a new standing or takes a run away, so no two states are alike.
GroupState = tuple[int, int, int]

SHORTEST = 100  # ties; fewer are walked again in no time
_MOST_TIES = 1_000_000


class Ladder(NamedTuple):
    """The first ties of a group, in rank order."""

    ends: "array[float]"  # the worst score in each
    sizes: "array[int]"


class KeptLadders:
    """For one history, and any thread."""

    def __init__(self) -> None:
        self._ladders: dict[GroupState, Ladder] = {}
        self._ties = 0
        self._lock = threading.Lock()

    def get(self, state: GroupState) -> Ladder | None:
        return self._ladders.get(state)

    def keep(self, state: GroupState, ladder: Ladder) -> None:
        if len(ladder.ends) >= SHORTEST:
            with self._lock:
                if self._ties > _MOST_TIES:
                    self._ladders, self._ties = {}, 0
                self._ladders[state] = ladder
                self._ties += len(ladder.ends)
