"""RFC 8785 canonical JSON, and the digests made from it."""

import hashlib
import re
from typing import Any

import orjson
import rfc8785

from ledger.encoding.strict_json import without_escaped_quotes
from ledger.limits import SAFE_INTEGER

_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER  # refuses integers that no double holds
_PAST_U_FFFF = re.compile(rb"[\xf0-\xff]")  # from there on, UTF-8 and UTF-16 sort differently
_WHOLE_OR_TINY = re.compile(rb"\.0(?:[,\]}]|00000|$)")
_AS_COMMAS = bytes.maketrans(b":[]}.", b",,,,,")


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
        spelled = orjson.dumps(value, option=_OPTIONS)
    except orjson.JSONEncodeError:
        return None
    if not spelled.isascii() and _PAST_U_FFFF.search(spelled):
        return None
    # Taking out the strings costs more than all the rest, and they seldom look like such a number.
    if _may_hold_odd_number(spelled):
        without_strings = b"".join(without_escaped_quotes(spelled).split(b'"')[::2])
        return None if _may_hold_odd_number(without_strings) else spelled
    return spelled


def _may_hold_odd_number(spelled: bytes) -> bool:
    """A float that is whole, tiny or has an exponent, or the `null` that orjson writes for what is not finite."""
    shape = b",%b," % spelled.translate(_AS_COMMAS, b"0123456789+-")
    return b",e," in shape or b",null," in shape or _WHOLE_OR_TINY.search(spelled) is not None
