"""The event types and the schema of each one's `data`."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field

from ledger.encoding.canonical import as_doubles
from ledger.limits import TEXT_CHARACTERS
from ledger.manifests.fields import (
    Count,
    Digest,
    Label,
    Natural,
    Positive,
    Slug,
    Strict,
    Text200,
    Text500,
    Url,
    ZonedTime,
)
from ledger.signing.ed25519 import is_weak
from ledger.signing.key_ids import KEY_ID_PATTERN, public_key_of

RULES_VERSION = 1

Role = Literal["owner", "admin", "producer", "runner", "attester"]
AttestationKind = Literal["reproduced", "could_not_reproduce", "environment_note", "regression_observed"]
DisputeReason = Literal["incorrect_result", "wrong_attribution", "license_issue", "comparability", "other"]
DisputeOutcome = Literal["upheld", "dismissed"]

KeyId = Annotated[str, Field(pattern=KEY_ID_PATTERN)]
Prose = Annotated[str, Field(min_length=1, max_length=TEXT_CHARACTERS)]
Ratio = Annotated[float, Field(ge=1)]
UncheckedManifest = Annotated[Any, Field(description="A manifest in normal form")]


class Policy(Strict):
    """The thresholds in force. `rules` is the version of admission and of the policy's meaning."""

    rules: Count
    confirmRatio: Ratio
    contradictRatio: Ratio
    shortTimeNs: Natural
    shortContradictRatio: Ratio
    staleAfterDays: Count
    openAttestations: bool


DEFAULT_POLICY = Policy(
    rules=RULES_VERSION,
    confirmRatio=1.1,
    contradictRatio=1.25,
    shortTimeNs=100_000,
    shortContradictRatio=3,
    staleAfterDays=180,
    openAttestations=False,
)


def _is_coherent(policy: Policy) -> Policy:
    if policy["confirmRatio"] > min(policy["contradictRatio"], policy["shortContradictRatio"]):
        raise ValueError("confirmRatio must not be above contradictRatio or shortContradictRatio")
    return policy


def _is_sound(key: str) -> str:
    if is_weak(public_key_of(key)):
        raise ValueError("a weak key: not canonical, off the curve or of small order")
    return key


class PolicyChanged(Strict):
    policy: Annotated[Policy, AfterValidator(_is_coherent)]


class LedgerCreated(PolicyChanged):
    logKey: Text500
    name: Label
    operator: Slug


class KeyRegistered(Strict):
    key: Annotated[KeyId, AfterValidator(_is_sound)]
    name: Label
    operator: Slug
    roles: Annotated[list[Role], Field(min_length=1, max_length=5)]
    sources: NotRequired[list[Slug | Literal["*"]]]


class KeyRevoked(Strict):
    key: KeyId
    reason: Prose
    distrustFrom: NotRequired[Natural]


class SourceDescribed(Strict):
    slug: Slug
    name: Label
    url: NotRequired[Url]
    license: NotRequired[Text200]
    attribution: NotRequired[Text500]


class Provenance(Strict, total=False):
    importer: Label
    fileName: Text500
    fileDigest: Digest


class ManifestsIngested(Strict):
    manifests: Annotated[list[UncheckedManifest], Field(min_length=1)]
    host: NotRequired[Label]
    aliases: NotRequired[dict[Digest, Label]]
    provenance: NotRequired[Provenance]


class RerunReported(Strict):
    of: Digest
    host: Label
    run: UncheckedManifest
    environment: NotRequired[UncheckedManifest]


class RunAttested(Strict):
    run: Digest
    kind: AttestationKind
    note: Prose
    evidenceUrl: NotRequired[Url]
    observedNs: NotRequired[Positive]
    environment: NotRequired[Prose]


class RunDisputed(Strict):
    run: Digest
    reason: DisputeReason
    detail: Prose
    evidenceUrl: NotRequired[Url]


class DisputeResolved(Strict):
    dispute: Digest
    outcome: DisputeOutcome
    note: Prose


class RunRetracted(Strict):
    run: Digest
    reason: Prose


class RunSuperseded(RunRetracted):
    by: Digest


class ProtocolInvalidated(Strict):
    protocol: Digest
    reason: Prose


class EventWithdrawn(Strict):
    event: Digest
    reason: Prose


EventType = Literal[
    "ledger.created",
    "key.registered",
    "key.revoked",
    "policy.changed",
    "source.described",
    "manifests.ingested",
    "rerun.reported",
    "run.attested",
    "run.disputed",
    "dispute.resolved",
    "run.retracted",
    "run.superseded",
    "protocol.invalidated",
    "event.withdrawn",
]

# For each type: the schema of its data, and the field that names what the event is about.
SCHEMAS: dict[str, tuple[Any, str | None]] = {
    "ledger.created": (LedgerCreated, None),
    "key.registered": (KeyRegistered, "key"),
    "key.revoked": (KeyRevoked, "key"),
    "policy.changed": (PolicyChanged, None),
    "source.described": (SourceDescribed, "slug"),
    "manifests.ingested": (ManifestsIngested, None),
    "rerun.reported": (RerunReported, "of"),
    "run.attested": (RunAttested, "run"),
    "run.disputed": (RunDisputed, "run"),
    "dispute.resolved": (DisputeResolved, "dispute"),
    "run.retracted": (RunRetracted, "run"),
    "run.superseded": (RunSuperseded, "run"),
    "protocol.invalidated": (ProtocolInvalidated, "protocol"),
    "event.withdrawn": (EventWithdrawn, "event"),
}


class Payload(Strict):
    """What a producer signs."""

    ledger: Text200
    type: Text200
    issuedAt: ZonedTime
    data: Any


def unknown_to_this_release(type_: str, data: Any) -> str | None:
    """The event type or rules version for which this release has no rules, in words."""
    if type_ not in SCHEMAS:
        return f"event type {type_!r}"
    policy = (
        data.get("policy") if type_ in ("ledger.created", "policy.changed") and type(data) is dict else None
    )
    rules = as_doubles(policy.get("rules")) if type(policy) is dict else None
    return f"rules version {rules}" if type(rules) is int and rules != RULES_VERSION else None
