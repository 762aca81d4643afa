"""Keys, tokens and receipts as people keep them: an editor, a shell or a mail program may have been at them."""

import json
import os
from pathlib import Path

from ledger.errors import LedgerError
from ledger.limits import MIB

_FILE_BYTES = 2 * MIB


def tidy(raw: bytes) -> str:
    """Text in any usual encoding, with plain line ends and no space around its lines."""
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        text = raw.decode("cp1252", "replace")
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines())


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        with Path(path).open("rb") as file:
            raw = file.read(_FILE_BYTES + 1)
    except OSError as error:
        # A secret that was pasted where its file's name belongs must not be echoed into a CI log.
        name = "the file: a key was given in place of its file's name" if "PRIVATE KEY" in str(path) else path
        raise LedgerError(f"cannot read {name} ({error.strerror})") from None
    if len(raw) > _FILE_BYTES:
        raise LedgerError(f"{path} is too long to be a key, a token, a receipt or a checkpoint")
    return tidy(raw)
