"""Numbers as spreadsheets spell them, with a decimal point or a decimal comma."""

import re
import unicodedata
from decimal import Decimal

_GROUPING = re.compile(r"(?<=[0-9])[ '’](?=[0-9]{3}(?![0-9]))")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+|[0-9]+)(?:[{point}][0-9]*)?|[{point}][0-9]+)"
        r"(?:[eE][-+]?[0-9]{1,2})?"
    )
    for mark, point, group in [("point", ".", ","), ("comma", ",", ".")]
}
_TO_PLAIN = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}
_LONGEST = 100


def readings(text: str) -> dict[str, Decimal]:
    """What `text` is worth under each decimal mark that can spell it. `1,234` has two readings."""
    plain = _GROUPING.sub("", unicodedata.normalize("NFKC", text).replace("−", "-"))
    return {
        mark: Decimal(plain.translate(_TO_PLAIN[mark]))
        for mark, spelling in _SPELLINGS.items()
        if len(plain) <= _LONGEST and spelling.fullmatch(plain)
    }
