"""Each way in which a served JSON answer departs from the one that the log implies."""

import json
from collections.abc import Iterator
from typing import Any

# The fields by which the items of a list are told apart, so that one hidden item is one discrepancy.
_IDENTITIES = ("event", "digest", "id", "run", "key", "slug")
_SHOWN_CHARACTERS = 100


def discrepancies(derived: Any, served: Any, where: str = "") -> Iterator[str]:
    if isinstance(derived, dict) and isinstance(served, dict):
        if where.startswith("artifacts["):  # whether bytes are held does not follow from the log
            derived = derived | {"held": served.get("held")}
        yield from _by_name(derived, served, f"{where}.{{}}" if where else "{}")
    elif isinstance(derived, list) and isinstance(served, list):
        yield from _in_lists(derived, served, where)
    elif derived != served or isinstance(derived, bool) != isinstance(served, bool):
        yield f"{where or 'the answer'} is {_shown(served)}, but the log gives {_shown(derived)}"


def _by_name(derived: dict[Any, Any], served: dict[Any, Any], place: str) -> Iterator[str]:
    before, _, after = place.rpartition("{}")
    for name, value in derived.items():
        where = f"{before}{name}{after}"
        yield from discrepancies(value, served[name], where) if name in served else [f"{where} is missing"]
    for name in served:
        if name not in derived:
            yield f"{before}{str(name)[:_SHOWN_CHARACTERS]}{after} is served, but the log gives no such thing here"


def _in_lists(derived: list[Any], served: list[Any], where: str) -> Iterator[str]:
    for field in _IDENTITIES:
        ours, theirs = _indexed(derived, field), _indexed(served, field)
        if ours is not None and theirs is not None:
            if [name for name in ours if name in theirs] != [name for name in theirs if name in ours]:
                yield f"{where} are in another order than the log gives"
            break
    else:
        ours, theirs = dict(enumerate(derived)), dict(enumerate(served))
    yield from _by_name(ours, theirs, f"{where}[{{}}]")


def _indexed(items: list[Any], field: str) -> dict[Any, Any] | None:
    """The items by `field`, if it names each one apart."""
    named = {
        item[field]: item for item in items if isinstance(item, dict) and isinstance(item.get(field), str)
    }
    return named if len(named) == len(items) else None


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
