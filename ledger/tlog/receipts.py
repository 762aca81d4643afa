"""Receipts: C2SP tlog-proof files whose `extra` line holds the entry, so that one file verifies offline."""

from dataclasses import dataclass
from typing import Self

from ledger.encoding import b64
from ledger.tlog.checkpoints import Checkpoint, read_count, read_hash
from ledger.tlog.errors import VerificationError
from ledger.tlog.notes import VerifierKey
from ledger.tlog.proofs import check_inclusion, prove_inclusion
from ledger.tlog.tree import HashReader, leaf_hash

RECEIPT_BYTES = 256 * 1024

_FIRST_LINE = "c2sp.org/tlog-proof@v1"


@dataclass(frozen=True)
class Receipt:
    """Proof that `entry` stands at `index` in the log that `checkpoint` describes."""

    index: int
    entry: bytes
    proof: tuple[bytes, ...]
    checkpoint: Checkpoint

    @classmethod
    def prove(cls, hashes: HashReader, index: int, entry: bytes, checkpoint: Checkpoint) -> Self:
        return cls(index, entry, tuple(prove_inclusion(hashes, index, checkpoint.size)), checkpoint)

    @classmethod
    def verify(cls, receipt: bytes | str, key: VerifierKey) -> Self:
        """Read a receipt, and check its checkpoint's signature and its proof."""
        try:
            index, entry, proof, note = _split(receipt)
            checkpoint = Checkpoint.verify(note, key)
            check_inclusion(proof, index, checkpoint.size, leaf_hash(entry), checkpoint.root)
        except VerificationError as error:
            raise VerificationError(f"bad receipt: {error}") from None
        return cls(index, entry, proof, checkpoint)

    @property
    def text(self) -> str:
        lines = [_FIRST_LINE, f"extra {b64.encode(self.entry)}", f"index {self.index}"]
        return "\n".join([*lines, *map(b64.encode, self.proof), "", self.checkpoint.note.decode()])


def _split(receipt: bytes | str) -> tuple[int, bytes, tuple[bytes, ...], bytes]:
    if len(receipt) > RECEIPT_BYTES:
        raise VerificationError(f"it is longer than {RECEIPT_BYTES} bytes")
    try:
        head, _, note = (receipt if isinstance(receipt, str) else receipt.decode()).partition("\n\n")
        first, *lines = head.split("\n")
        if first != _FIRST_LINE:
            raise VerificationError(f"its first line is not {_FIRST_LINE}")
        if len(lines) < 2 or not lines[0].startswith("extra ") or not lines[1].startswith("index "):
            raise VerificationError("it needs an `extra` line that holds the entry, then an `index` line")
        entry, index = b64.decode(lines[0].removeprefix("extra ")), lines[1].removeprefix("index ")
        return read_count(index), entry, tuple(map(read_hash, lines[2:])), note.encode()
    except ValueError:
        raise VerificationError("it is not UTF-8, or its `extra` line is not base64") from None
