"""What runs in the projector's process."""

from pathlib import Path

from projections.live.tail import Order, Step, Tail

_tails: dict[Path, Tail] = {}


def step_tail(folder: Path, order: Order) -> Step:
    tail = _tails.get(folder) or _tails.setdefault(folder, Tail(folder))
    return tail.step(order)


def take_notices(folder: Path) -> list[bytes]:
    return _tails[folder].notices()


def close_tail() -> None:
    while _tails:
        _tails.popitem()[1].close()
