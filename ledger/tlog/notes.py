"""C2SP signed notes under Ed25519, and the verifier key that checks them."""

import re
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

from ledger.encoding import b64
from ledger.errors import quoted
from ledger.signing import ed25519
from ledger.signing.keys import SigningKey
from ledger.tlog.errors import VerificationError

NOTE_BYTES = 128 * 1024  # room for the sixteen post-quantum cosignatures that a verifier must accept

_ED25519 = b"\x01"
_NAME = r"[^\s+\x00-\x1f\ud800-\udfff]+"
_SIGNATURE_LINE = re.compile(rf"— ({_NAME}) (\S+)")
_CONTROL = re.compile(rb"[\x00-\x09\x0b-\x1f]")


@dataclass(frozen=True)
class VerifierKey:
    """A log's public key under its name, which is the log's origin. `str` spells it."""

    name: str
    public_key: bytes

    def __post_init__(self) -> None:
        if not re.fullmatch(_NAME, self.name):
            raise VerificationError(f"{quoted(self.name)} cannot name a log: no spaces or '+', and not empty")

    @classmethod
    def parse(cls, text: str) -> Self:
        # The text is never echoed: a private key is easily given here by mistake.
        try:
            name, key_id, encoded = text.strip().removeprefix("\ufeff").split("+", 2)
            material = b64.decode(encoded)
        except ValueError:
            raise VerificationError("a verifier key has the form ORIGIN+8 hex digits+base64") from None
        if material[:1] != _ED25519 or ed25519.is_weak(material[1:]):
            raise VerificationError("the verifier key does not hold a sound Ed25519 public key")
        key = cls(name, material[1:])
        if key_id.lower() != key.key_id.hex():
            raise VerificationError("the verifier key's id does not match its name and key; is it mistyped?")
        return key

    @cached_property
    def key_id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public_key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.key_id.hex()}+{b64.encode(_ED25519 + self.public_key)}"


class LogSigner:
    """The log's private key under its origin."""

    def __init__(self, origin: str, key: SigningKey) -> None:
        self.verifier_key = VerifierKey(origin, key.public_key)
        self.sign = key.sign


def sign_note(text: str, signer: LogSigner) -> bytes:
    """`text`, which ends in a newline, with its signature."""
    key = signer.verifier_key
    return f"{text}\n— {key.name} {b64.encode(key.key_id + signer.sign(text.encode()))}\n".encode()


def open_note(note: bytes, key: VerifierKey) -> str:
    """The text of a note that `key` has signed. Signatures by other keys are passed over."""
    text, signatures = _split(note)
    own = [blob[4:] for name, blob in signatures if name == key.name and blob[:4] == key.key_id]
    if not own:
        raise VerificationError(f"not signed by the key {key.name}+{key.key_id.hex()}")
    if not all(ed25519.verify(key.public_key, text.encode(), signature) for signature in set(own)):
        raise VerificationError(f"the signature of {key.name} does not match the signed text")
    return text


def _split(note: bytes) -> tuple[str, list[tuple[str, bytes]]]:
    if len(note) > NOTE_BYTES:
        raise VerificationError(f"not a signed note: longer than {NOTE_BYTES} bytes")
    if _CONTROL.search(note):
        raise VerificationError("not a signed note: it holds a control character")
    try:
        text, blank, lines = note.decode().rpartition("\n\n")
        if not blank or not lines.endswith("\n"):
            raise VerificationError("not a signed note: no signature lines follow a blank line")
        return text + "\n", [_signature(line) for line in lines[:-1].split("\n")]
    except ValueError:
        raise VerificationError("not a signed note: bad UTF-8, or a malformed signature line") from None


def _signature(line: str) -> tuple[str, bytes]:
    match = _SIGNATURE_LINE.fullmatch(line)
    if not match or len(blob := b64.decode(match[2])) <= 4:
        raise ValueError(line)
    return match[1], blob
