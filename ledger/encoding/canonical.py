"""RFC 8785 canonical JSON, and the digests made from it."""

import hashlib
from typing import Any

import orjson
import rfc8785

from ledger.limits import SAFE_INTEGER


def canonical(value: Any) -> bytes:
    """The RFC 8785 form of `value`. Every number is a double, however it was spelled.

    orjson writes the same bytes as the `rfc8785` package, many times faster, except for some numbers
    and for the order of keys outside ASCII. Those parts alone go through the package.
    """
    return orjson.dumps(_with_exceptions_spelled(value), option=orjson.OPT_SORT_KEYS)


def digest_of(value: Any) -> str:
    return digest_bytes(canonical(value))


def digest_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def as_doubles(value: Any) -> Any:
    """`value` with each number as a double holds it: an int if whole and safe, else a float."""
    if isinstance(value, dict):
        return {key: as_doubles(member) for key, member in value.items()}
    if isinstance(value, list):
        return [as_doubles(item) for item in value]
    if type(value) is float and value.is_integer() and abs(value) <= SAFE_INTEGER:
        return int(value)
    if type(value) is int and abs(value) > SAFE_INTEGER:
        return float(value) if value.bit_length() <= 1023 else float("inf")
    return value


def _with_exceptions_spelled(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        if "".join(value).isascii():
            return {k: v if type(v) is str else _with_exceptions_spelled(v) for k, v in value.items()}
    elif kind is int:
        if -SAFE_INTEGER <= value <= SAFE_INTEGER:
            return value
    elif kind is float:
        if 1e-4 <= abs(value) < 1e15:  # both write the shortest digits here, with no exponent
            return int(value) if value.is_integer() else value
    elif kind is list:
        return [_with_exceptions_spelled(item) for item in value]
    elif kind is str or kind is bool:
        return value
    return orjson.Fragment(rfc8785.dumps(as_doubles(value)))
