"""What the person says about the files: whatever they lack, and how to read what is ambiguous."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ledger.errors import Code, LedgerError, Rejection
from ledger.manifests.fields import Count, Label, Slug, Url
from ledger.manifests.schema import conform

AttachmentRole = Literal["source", "logs", "samples"]


class OptionError(LedgerError):
    """An option is missing or wrong. The message names its flag."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the flag of the same name."""

    format: str | None = None
    source: str | None = None
    host: str | None = None
    observed_at: str | None = None
    gpu: str | None = None
    revision: str | None = None  # of the workloads
    suite: str | None = None
    level: int | None = None
    problems: Path | None = None
    implementation: str | None = None
    implementation_revision: str | None = None
    repository: str | None = None
    statistic: str | None = None
    unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    axes: Sequence[str] = ()
    attached: Mapping[AttachmentRole, str] = field(default_factory=dict)  # digests

    def __post_init__(self) -> None:
        for name, schema in _SCHEMAS.items():
            if (value := getattr(self, name)) is not None:
                try:
                    conform(schema, value, flag(name), Code.MALFORMED)
                except Rejection as rejection:
                    raise OptionError(rejection.message) from None

    def require(self, *names: str) -> None:
        """Ask, at once, for all of these options that were not given."""
        if missing := [name for name in names if getattr(self, name) is None]:
            raise OptionError("the file lacks " + "; and ".join(_ask(name) for name in missing))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _ask(name: str) -> str:
    what, example = _MEANINGS.get(name, (f"its {name}", "VALUE"))
    return f"{what}: give {flag(name)} {example}"


_MEANINGS = {
    "observed_at": ("the date of its measurements", "YYYY-MM-DD"),
    "revision": ("the revision of its problems", "COMMIT"),
    "level": ("the level of its problems", "N"),
    "implementation": ("the name of what was measured", "NAME"),
    "unit": ("the unit of its times", "ns|us|ms|s"),
    "gpu": ("the name of its GPU", "NAME"),
}

_SCHEMAS: dict[str, Any] = {
    "source": Slug,
    "host": Label,
    "gpu": Label,
    "revision": Label,
    "suite": Label,
    "level": Count,
    "implementation": Label,
    "implementation_revision": Label,
    "repository": Url,
    "statistic": Literal["mean", "median"],
    "decimal": Literal["point", "comma"],
    "date_order": Literal["dmy", "mdy"],
}
