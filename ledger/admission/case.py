"""One event before the rules, with all that they may consult."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ledger.admission.keys import Key
from ledger.admission.trail import Fact, Ingestion, Trail
from ledger.encoding import instants
from ledger.errors import Code, Rejection
from ledger.events.inspection import Claim, Outline

OBSERVED_AHEAD = instants.DAY


class Held(NamedTuple):
    """A manifest on the ledger. Only a run can have been ingested more than once."""

    outline: Outline
    ingestions: list[Ingestion]


class Holdings(Protocol):
    def held(self, digests: Collection[str]) -> Mapping[str, Held]: ...

    def has_alias(self, alias: str) -> bool: ...

    def open_events(self, day: int, signer: str | None = None) -> int:
        """How many events unregistered keys, or this one of them, had accepted on that day."""


@dataclass(slots=True)
class Gain:
    """What an accepted event brings, beyond its own place in the trail."""

    manifests: list[Outline] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Case:
    trail: Trail
    holdings: Holdings
    at: int
    signer: Key
    data: dict[str, Any]
    outlines: list[Outline]

    def manifest(self, digest: str, kind: str, where: str) -> Held:
        held = self.holdings.held([digest]).get(digest)
        if held is None or held.outline.kind != kind:
            raise unknown_manifest(where, kind, digest)
        return held

    def run(self, name: str) -> Held:
        """The run that the field `name` of the event's data names."""
        return self.manifest(self.data[name], "BenchmarkRun", f"data.{name}")

    def event(self, name: str) -> Fact:
        fact = self.trail.find(self.data[name])
        if fact is None:
            raise Rejection(
                Code.UNKNOWN_REFERENCE, f"data.{name}: no event {self.data[name]} is on the ledger"
            )
        return fact

    def refuse_future_run(self, claim: Claim, where: str) -> None:
        if claim.observed > self.at + OBSERVED_AHEAD:
            raise Rejection(
                Code.FUTURE_TIME,
                f"{where}.spec.observedAt: {instants.spell(claim.observed)} is over a day after"
                f" the ledger's time, {instants.spell(self.at)}",
            )


def unknown_manifest(where: str, kind: str, digest: str) -> Rejection:
    return Rejection(Code.UNKNOWN_REFERENCE, f"{where}: no {kind} {digest} is on the ledger")
