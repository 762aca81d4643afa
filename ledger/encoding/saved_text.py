"""Text as people keep it: an editor, a shell or a mail program may have been at it."""

import os
from pathlib import Path

from ledger.errors import LedgerError
from ledger.limits import MIB

SAMPLE_BYTES = MIB // 2
_FILE_BYTES = 2 * MIB
# With more to choose from, a short file's one µ is taken for a letter of some other alphabet.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252".split()  # noqa: SIM905
_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\x1a\x1b", b"    ")


def encoding_of(raw: bytes) -> str | None:
    """None where it is not text. Terminal colours and the padding that a crash leaves count as text."""
    import chardet  # 55 ms, which a command that reads no file is spared

    sample = raw.translate(_CONTROLS_AS_SPACES).replace(bytes(8), b"")
    unpadded = len(sample.rstrip(b"\0")[:SAMPLE_BYTES]) or 1
    return chardet.detect(sample, max_bytes=unpadded, include_encodings=_ENCODINGS, compat_names=False)[
        "encoding"
    ]


def tidy(raw: bytes) -> str:
    """A key, a token or a receipt, with plain line ends and no space around its lines."""
    text = raw.decode(encoding, "replace") if (encoding := encoding_of(raw)) else ""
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
