"""What runs in the projector's process."""

from pathlib import Path

from projections.live.tail import Step, Tail

_tails: dict[Path, Tail] = {}


def step_tail(folder: Path, announce_from: int | None, reset: bool, replica_is_whole: bool) -> Step:
    tail = _tails.get(folder) or _tails.setdefault(folder, Tail(folder))
    return tail.step(announce_from=announce_from, reset=reset, replica_is_whole=replica_is_whole)


def close_tail() -> None:
    while _tails:
        _tails.popitem()[1].close()
