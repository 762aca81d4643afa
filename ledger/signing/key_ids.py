"""The ids by which the ledger knows public keys."""

KEY_ID_PATTERN = r"^ed25519:[0-9a-f]{64}$"


def key_id(public_key: bytes) -> str:
    return "ed25519:" + public_key.hex()


def public_key_of(key: str) -> bytes:
    return bytes.fromhex(key.removeprefix("ed25519:"))
