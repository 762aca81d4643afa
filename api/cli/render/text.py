"""The small turns of phrase and layout that the renderings share."""

import json
from collections.abc import Iterable

from api.cli.output import say
from ledger.answers.base import Signed
from ledger.answers.log import EventOutline
from ledger.answers.runs import Difference
from ledger.answers.wording import brief


def say_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Labelled lines. Those without a value are left out, and one without a label continues the last."""
    stated = [(label, value) for label, value in fields if value not in (None, "")]
    width = max(len(label) for label, _ in stated)
    say(*(f"  {label:<{width}}  {value}" for label, value in stated))


def joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(code: str) -> str:
    return code.lower().replace("_", " ")


def plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def day(time: str) -> str:
    return time[:10]


def moment(time: str) -> str:
    return time[:19].replace("T", " ")


def times(ratio: float) -> str:
    return f"{ratio:,.3f}×" if ratio < 10 else f"{ratio:,.1f}×"


def signer_of(signed: Signed | EventOutline) -> str:
    name = signed.signer_name or f"key {brief(signed.signer)}"
    operator = signed.operator if isinstance(signed, Signed) else None
    return f"{name} ({operator})" if operator and operator != name else name


def difference(found: Difference) -> str:
    ours, theirs = ("absent" if value is None else plain(value) for value in (found.expected, found.found))
    return f"{found.field}: {ours} → {theirs}"
