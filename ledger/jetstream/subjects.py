"""The names of one ledger's subjects and streams. They are a public contract; see docs/nats.md."""

import re
from dataclasses import dataclass

from ledger.errors import LedgerError, quoted

DEFAULT_NAME = "main"
TOKEN_HEADER = "Kledger-Token"
RECEIPTS_HEADER = "Kledger-Receipts"
TOKEN = re.compile(r"[A-Za-z0-9_-]{8,64}")


@dataclass(frozen=True)
class Subjects:
    name: str = DEFAULT_NAME

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,31}", self.name):
            raise LedgerError(
                f"{quoted(self.name)} cannot name a ledger: use up to 32 lower-case letters, digits and -"
            )

    @property
    def log(self) -> str:
        return f"kledger.{self.name}.log"

    @property
    def inbox(self) -> str:
        return f"kledger.{self.name}.inbox"

    @property
    def notices(self) -> str:
        return f"kledger.{self.name}.notices"

    def verdicts(self, token: str) -> str:
        return f"kledger.{self.name}.verdicts.{token}"

    @property
    def read_api(self) -> str:
        """Where another account imports the reading calls of the JetStream API."""
        return f"kledger.{self.name}.read"

    @property
    def log_stream(self) -> str:
        return f"kledger_{self.name}_log"

    @property
    def inbox_stream(self) -> str:
        return f"kledger_{self.name}_inbox"

    @property
    def bucket(self) -> str:
        """The name of both the key-value bucket and the object store."""
        return f"kledger_{self.name}"

    @property
    def state_stream(self) -> str:
        return f"KV_{self.bucket}"

    @property
    def artifact_stream(self) -> str:
        return f"OBJ_{self.bucket}"

    def state(self, key: str) -> str:
        return f"$KV.{self.bucket}.{key}"

    def artifacts(self, rest: str) -> str:
        return f"$O.{self.bucket}.{rest}"
