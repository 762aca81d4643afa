"""Receipts and checkpoints as people keep them: an editor, a shell or a mail program may have been at them."""

import json
from pathlib import Path

from ledger.audit.findings import AuditError, Finding
from ledger.errors import LedgerError
from ledger.tlog.checkpoints import Checkpoint
from ledger.tlog.errors import VerificationError
from ledger.tlog.notes import VerifierKey
from ledger.tlog.receipts import RECEIPT_BYTES, Receipt

_FILE_BYTES = 4 * RECEIPT_BYTES  # as UTF-32


def read_proof(path: Path, key: VerifierKey) -> Receipt | Checkpoint:
    """The receipt or checkpoint in a file, with its signature and proof checked."""
    text = read_text(path)
    try:
        if text.startswith("c2sp.org/tlog-proof@"):
            return Receipt.verify(text, key)
        if "\n\n" not in text:
            raise VerificationError("it is neither a receipt nor a checkpoint")
        return Checkpoint.verify(text.encode(), key)
    except VerificationError as error:
        raise AuditError(Finding(str(error), file=str(path))) from None


def read_receipt(path: Path, key: VerifierKey) -> Receipt:
    proof = read_proof(path, key)
    if isinstance(proof, Checkpoint):
        raise LedgerError(f"{path} is a checkpoint, not a receipt")
    return proof


def read_checkpoint(path: Path, key: VerifierKey) -> Checkpoint:
    """A checkpoint, or that of a receipt: a log that extends it holds the receipt's entry too."""
    proof = read_proof(path, key)
    return proof.checkpoint if isinstance(proof, Receipt) else proof


def read_text(path: Path) -> str:
    """A short text in any usual encoding, with plain line ends and no space around its lines."""
    try:
        with path.open("rb") as file:
            raw = file.read(_FILE_BYTES + 1)
    except OSError as error:
        raise LedgerError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > _FILE_BYTES:
        raise LedgerError(f"{path} is too long to be a receipt, a checkpoint or a key")
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        text = raw.decode("cp1252", "replace")
    return "".join(f"{line.strip()}\n" for line in text.strip().splitlines())
