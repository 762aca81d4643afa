"""RFC 8785 canonical JSON, and the digests made from it."""

import hashlib
from typing import Any

import orjson
import rfc8785

from ledger.encoding.strict_json import without_escaped_quotes
from ledger.limits import SAFE_INTEGER

_SHAPE = bytes.maketrans(b"23456789:[]}", b"11111111,,,,")  # a digit is 0 or 1, and a comma ends a number


def canonical(value: Any) -> bytes:
    """The RFC 8785 form of `value`. Every number is a double, however it was spelled.

    orjson writes the same bytes as the `rfc8785` package, many times faster, except for some numbers
    and for the order of some keys. A document that may have any of those goes through the package.
    """
    return _quickly(value) or _quickly(value := as_doubles(value)) or rfc8785.dumps(value)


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


def _quickly(value: Any) -> bytes | None:
    """What orjson writes, unless anything in it could be one of the differences."""
    try:
        spelled = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        return None
    if not spelled.isascii() and max(spelled) >= 0xF0:  # past U+FFFF, UTF-8 and UTF-16 sort differently
        return None
    shape = b"".join(without_escaped_quotes(spelled).split(b'"')[::2]).translate(_SHAPE) + b","
    is_doubtful = (
        b"1e" in shape or b"0e" in shape or b"0.000000" in shape  # a matter of exponent
        or b".0," in shape  # a whole float
        or b",1111111111111111" in b"," + shape.replace(b"0", b"1").replace(b"-", b"")  # past a double's digits
        or b"null" in shape  # how it writes what is not finite
    )  # fmt: skip
    return None if is_doubtful else spelled
