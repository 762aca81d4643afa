"""The options that many commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger.errors import LedgerError

if TYPE_CHECKING:
    from ledger.tlog.notes import VerifierKey

DEFAULT_PORT = 8750
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

Url = Annotated[str, typer.Option("--url", envvar="KLEDGER_URL", metavar="URL", help="The ledger's address.")]
KeyFile = Annotated[
    Path | None,
    typer.Option(
        "--key", envvar="KLEDGER_KEY", metavar="FILE", help="Your Ed25519 key: PKCS#8 PEM or OpenSSH."
    ),
]
Vkey = Annotated[
    str | None,
    typer.Option(
        "--vkey", envvar="KLEDGER_VKEY", metavar="KEY", help="The verifier key, or a file that holds it."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Data = Annotated[Path, typer.Option("--data", envvar="KLEDGER_DATA", metavar="DIR", help="The data folder.")]


def read_verifier_key(given: str) -> "VerifierKey":
    """`--vkey` is the key itself, or the name of a file that holds it."""
    from ledger.tlog.notes import VerifierKey

    try:
        raw = Path(given).read_bytes()
    except OSError as error:
        if given.count("+") < 2:
            raise LedgerError(f"--vkey: neither a verifier key nor a readable file: {error}") from None
        return VerifierKey.parse(given.strip())
    encoding = "utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return VerifierKey.parse(raw.decode(encoding, "replace").strip())
