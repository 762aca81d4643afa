"""The exact fields in which two specs differ."""

from typing import Any

from ledger.answers.runs import Difference
from ledger.encoding.canonical import as_doubles, canonical


def differences(expected: Any, found: Any, field: str = "") -> list[Difference]:
    if isinstance(expected, dict | None) and isinstance(found, dict | None) and (expected or found):
        left, right = expected or {}, found or {}
        return [
            difference
            for name in sorted(left | right)
            for difference in differences(
                left.get(name), right.get(name), f"{field}.{name}".removeprefix(".")
            )
        ]
    if canonical(expected) == canonical(found):
        return []
    return [Difference(field=field, expected=as_doubles(expected), found=as_doubles(found))]
