"""What the columns of a person's own table mean, from the titles that people give them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ledger.errors import Code, Rejection, quoted
from ledger.importers.options import OptionError
from ledger.importers.reading.tables import key_of

TIMES = ("median", "mean", "time")
SPREAD = ("std", "minimum", "maximum")

_TITLES = {
    "workload": "workload problem benchmark case test operation op",
    "implementation": "implementation impl provider solution backend variant",
    "kernel": "kernel",
    "time": "time latency duration runtime run_time elapsed",
    "mean": "mean average avg",
    "median": "median p50",
    "std": "std stddev stdev std_dev sd",
    "minimum": "minimum min",
    "maximum": "maximum max",
    "samples": "samples trials num_trials rounds repetitions",
    "unit": "unit units time_unit",
    "gpu": "gpu hardware device",
    "date": "date timestamp time_stamp datetime date_time observed_at observed",
    "status": "status",
    "host": "host hostname machine",
    "revision": "revision implementation_revision commit version",
    "workload_revision": "workload_revision",
    "suite": "suite",
    "axes": "axes",
}
_ROLES = {title: role for role, titles in _TITLES.items() for title in titles.split()}
_STATISTIC_AND_TIME = re.compile(r"(?:time|latency|runtime)_(\w+)|(\w+)_(?:time|latency|runtime)")
_AXES = re.compile(
    r"[a-z]|shape|size|dtype|layout|dim|batch|tokens|heads|hidden|width|height|channels|rows|cols|causal"
    r"|(batch|hidden|vocab|block)_size|(seq|sequence)_?len(gth)?|head_dim|num_heads"
)
_UNITS = {
    spelling: unit
    for unit, word in [("ns", "nano"), ("us", "micro"), ("ms", "milli"), ("s", "")]
    for spelling in (unit, f"{unit}ec", f"{unit}ecs", f"{word}second", f"{word}seconds")
}


@dataclass
class Columns:
    """Column keys by what they mean."""

    roles: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)  # by key, where the title has one
    axes: dict[str, str] = field(default_factory=dict)  # by axis name
    unread: list[str] = field(default_factory=list)


def unit_of(text: str) -> str | None:
    return _UNITS.get(key_of(text.lower()))


def is_header(keys: list[str]) -> bool:
    roles = {_meaning(key)[0] for key in keys}
    return bool(roles & {"workload", "kernel"} and roles & set(TIMES))


def columns_of(titles: list[str], chosen_axes: Sequence[str]) -> Columns:
    keys = [key_of(title) for title in titles]
    chosen = {key_of(axis) for axis in chosen_axes}
    if absent := sorted(chosen - set(keys)):
        raise OptionError(f"--axis: there is no column {quoted(absent[0])}")
    columns, repeats = Columns(), Counter(keys)
    for title, key in zip(titles, keys, strict=True):
        role, unit = _meaning(key)
        if key and repeats[key] > 1:
            raise Rejection(Code.MALFORMED, f"the header has two columns called {quoted(title)}")
        if key in chosen or key.startswith("axis_") or _AXES.fullmatch(key):
            columns.axes[key.removeprefix("axis_")] = key
        elif role in columns.roles:
            both = f"{quoted(columns.roles[role])} and {quoted(key)}"
            raise OptionError(f"the columns {both} both give the {role}: rename one, or name it with --axis")
        elif role:
            columns.roles[role] = key
            columns.units |= {key: unit} if unit else {}
        elif key:
            columns.unread.append(title)
    if kernel := columns.roles.pop("kernel", None):  # whichever of the two the table does not name otherwise
        free = [role for role in ("workload", "implementation") if role not in columns.roles]
        columns.roles |= {free[0]: kernel} if free else {}
        columns.unread += [] if free else [kernel]
    return columns


def _meaning(key: str) -> tuple[str | None, str | None]:
    """A key's role, and the unit that ends it."""
    if role := _ROLES.get(key.removesuffix("_name")):
        return role, None
    name, _, last = key.rpartition("_")
    name, unit = (
        (name.removesuffix("_in") or "time", _UNITS[last]) if last in _UNITS and key != "s" else (key, None)
    )
    if name not in _ROLES and (found := _STATISTIC_AND_TIME.fullmatch(name)):
        name = found[1] or found[2]
    role = _ROLES.get(name)
    return (role, unit) if role in (*TIMES, *SPREAD) else (None, None)
