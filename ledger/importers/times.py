"""Dates and times as people and spreadsheets spell them."""

import re
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from ledger.encoding import instants
from ledger.errors import quoted

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_CLOCK = re.compile(
    r"(?:(?<=\d)t|,?\s+(?:at\s+)?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?"
    r"\s*(z|utc|gmt)?(?:([+-])(\d\d):?([0-5]\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = [
    re.compile(r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ /-](?P<month>[a-z]{3,})\.?,?[ /-](?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]{3,})\.?[ /-](?P<day>\d\d?)(?:st|nd|rd|th)?,?[ /-](?P<year>\d{4}|\d\d)"),
]
_SPREADSHEET_DAYS_TO_1970 = 25569


class Moment(NamedTuple):
    instant: int
    zoned: bool  # False where the text names no zone, and was read as UTC


class AmbiguousDateError(ValueError):
    """Day and month could be either way round."""


def instant_of(text: str, order: str | None = None) -> Moment:
    """`order`, dmy or mdy, settles dates such as 03/04/2026. Raises ValueError."""
    plain = _plain(text)
    try:
        moment = _counted(plain) or _spelled(plain, order)
        instants.spell(moment.instant)  # the year may have left the calendar on the way to UTC
    except AmbiguousDateError:
        raise AmbiguousDateError(
            f"{quoted(text)} could have the day or the month first: give --date-order dmy or mdy"
        ) from None
    except (ValueError, OverflowError):
        raise ValueError(f"{quoted(text)} is not a date such as 2026-03-05 or 2026-03-05T08:38:15Z") from None
    return moment


def order_shown_by(text: str) -> str | None:
    """The order that a date such as 25/03/2026 proves for its column."""
    if found := _YEAR_LAST.match(_plain(text)):
        return "dmy" if int(found[1]) > 12 else "mdy" if int(found[3]) > 12 else None
    return None


def _plain(text: str) -> str:
    return _WEEKDAY.sub("", " ".join(text.lower().split()))


def _counted(text: str) -> Moment | None:
    """Unix seconds or milliseconds, or a spreadsheet's days. Their lengths tell them apart in our time."""
    if not (found := re.fullmatch(r"(\d{13}|\d{10}|[3-6]\d{4})(?:[.,](\d{1,20}))?", text)):
        return None
    count = Decimal(f"{found[1]}.{found[2] or 0}")
    if len(found[1]) == 5:
        return Moment(round((count - _SPREADSHEET_DAYS_TO_1970) * 86_400) * instants.SECOND, False)
    return Moment(int(count * (instants.SECOND if len(found[1]) == 10 else 1000)), True)


def _spelled(text: str, order: str | None) -> Moment:
    if not (clock := _CLOCK.search(text)):
        return Moment(instants.parse(datetime(*_day(text, order)).isoformat()), False)  # noqa: DTZ001
    hour, minute, second, fraction, half, utc, sign, zone_hours, zone_minutes = clock.groups("")
    if half and not 1 <= int(hour) <= 12:
        raise ValueError
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    moment = datetime(
        *_day(text[: clock.start()], order),
        *(hours, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0"))),
        tzinfo=timezone(-offset if sign == "-" else offset),
    )
    return Moment(instants.parse(moment.isoformat()), bool(utc or sign))


def _day(text: str, order: str | None) -> tuple[int, int, int]:
    if (found := _YEAR_FIRST.fullmatch(text)) and (found[2] or len(text) == 8):
        return int(found[1]), int(found[3]), int(found[4])
    if found := _YEAR_LAST.fullmatch(text):
        first, second = int(found[1]), int(found[3])
        order = order or order_shown_by(text) or ("dmy" if found[2] == "." or first == second else None)
        if order is None:
            raise AmbiguousDateError
        return (_year(found[4]), second, first) if order == "dmy" else (_year(found[4]), first, second)
    for pattern in _NAMED:
        if found := pattern.fullmatch(text):
            [month] = [n for n, name in enumerate(_MONTHS, 1) if name.startswith(found["month"])]
            return _year(found["year"]), month, int(found["day"])
    raise ValueError


def _year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)
