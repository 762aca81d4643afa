"""All that the views take from an event and that needs no state.

Whoever inspects an event has it parsed and digested already, so the extract is best made there and handed on.
Where none was, as in a rebuild, it is made from the log's entry by the same function.
"""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from ledger.encoding.canonical import as_doubles
from ledger.events.artifacts import artifacts_named
from ledger.events.entry import read_entry
from ledger.events.inspection import Claim, Outline, outline_of
from ledger.events.types import Payload, unknown_to_this_release
from ledger.manifests.artifacts import run_artifacts
from ledger.manifests.identity import Manifest
from ledger.manifests.primary import primary_of
from ledger.manifests.run import RunSpec, Status
from projections.policy.evidence import names_its_source
from projections.policy.groups import task_of
from projections.policy.ranks import counted_interval
from projections.views.bodies import compressed
from projections.views.titles import title_of

# Plain tuples, because they pass between processes several times faster than named ones.
_Figure = float | None
_Facts = tuple[  # those of `RunFacts` from `source` on
    str | None, str | None, Status, str, str, int, bool, _Figure, _Figure, _Figure, int | None, _Figure, _Figure
]  # fmt: skip
# A run's `GroupKey` but for the host, whether it is source-native, and its facts.
RunSheet = tuple[tuple[str, str, str, str], bool, _Facts]
# A manifest's digest, kind, name, title and detail; then its body, unless it is a run.
Sheet = tuple[str, str, str, str, str | None, str | RunSheet]


class Extract(NamedTuple):
    id: str
    signer: str
    type: str
    data: dict[str, Any]  # without an ingestion's manifests
    artifacts: Sequence[str] = ()
    sheets: Sequence[Sheet] = ()  # an ingestion's manifests, or a rerun's environment
    payload: bytes = b""  # compressed, where it carries a run
    unknown: str | None = None  # the type or rules version that this release lacks


Sequenced = tuple[int, Extract]  # with the time of its entry


def packed_extract(
    event_id: str, signer: str, signed: bytes, payload: Payload, outlines: list[Outline]
) -> bytes:
    """An `Extractor` for inspection. Those between it and the projector need not open what it returns."""
    return pickle.dumps(tuple(_extract(event_id, signer, signed, payload, outlines)))


def unpacked(at: int, packed: bytes) -> Sequenced:
    return at, Extract._make(pickle.loads(packed))


def extract_entry(entry: bytes) -> Sequenced:
    at, envelope, payload = read_entry(entry)
    type_, data = payload["type"], payload["data"]
    if unknown := unknown_to_this_release(type_, data):
        return at, Extract(envelope.id, envelope.signer, type_, {}, unknown=unknown)
    outlines = list(map(outline_of, _carried(type_, data)))
    return at, _extract(envelope.id, envelope.signer, envelope.payload, payload, outlines)


def _extract(event_id: str, signer: str, signed: bytes, payload: Payload, outlines: list[Outline]) -> Extract:
    """`outlines` end with those of the manifests carried."""
    type_, data = payload["type"], payload["data"]
    artifacts = [artifact.digest for artifact in artifacts_named(type_, data)]
    manifests = _carried(type_, data)
    outlines = outlines[len(outlines) - len(manifests) :]
    sheets = list(map(_sheet, manifests, outlines))
    if type_ != "manifests.ingested":
        data = as_doubles(data)  # 1.0 spells the integer 1, here as in admission
        return Extract(event_id, signer, type_, data, artifacts, sheets)
    rest = {field: value for field, value in data.items() if field != "manifests"}
    has_run = any(outline.claim for outline in outlines)
    return Extract(event_id, signer, type_, rest, artifacts, sheets, compressed(signed) if has_run else b"")


def _carried(type_: str, data: dict[str, Any]) -> list[Manifest]:
    if type_ == "manifests.ingested":
        return list(data["manifests"])
    return [as_doubles(data["environment"])] if type_ == "rerun.reported" and "environment" in data else []


def _sheet(manifest: Manifest, outline: Outline) -> Sheet:
    digest, kind, claim, _ = outline
    metadata = manifest["metadata"]
    if manifest["kind"] == "BenchmarkRun":
        assert claim
        return digest, kind, metadata["name"], title_of(metadata), None, _run_sheet(manifest["spec"], claim)
    return (
        digest,
        kind,
        _name(manifest),
        title_of(metadata),
        _detail(manifest),
        orjson.dumps(manifest).decode(),
    )


def _run_sheet(spec: RunSpec, claim: Claim) -> RunSheet:
    implementation, workload, protocol, environment, _, metric, source, observed = claim
    native, primary = spec.get("sourceNative"), primary_of(spec)
    value, low, high, samples = primary[3:] if primary else (None, None, None, None)
    tie_low, tie_high = counted_interval(primary, native is not None)
    facts = (
        source, native.get("externalId") if native else None, spec["status"], implementation,
        spec["observedAt"], observed, bool(run_artifacts(spec)), value, low, high, samples, tie_low, tie_high,
    )  # fmt: skip
    return (workload, protocol, environment, metric), native is not None, facts


def _name(manifest: Manifest) -> str:
    if manifest["kind"] == "NamedWorkload" or manifest["kind"] == "NamedImplementation":
        return manifest["spec"]["name"]
    return manifest["metadata"]["name"]


def _detail(manifest: Manifest) -> str | None:
    detail: object
    if manifest["kind"] == "ExecutionEnvironment":
        detail = manifest["spec"]["hardware"]["product"]
    elif manifest["kind"] == "WorkloadCase" or manifest["kind"] == "WorkloadSuite":
        detail = tuple(task_of(manifest["spec"]))
    elif manifest["kind"] == "NamedWorkload":
        detail = manifest["spec"]["source"], manifest["spec"].get("suite"), manifest["spec"].get("revision")
    elif manifest["kind"] == "ImplementationRevision" or manifest["kind"] == "NamedImplementation":
        detail = names_its_source(manifest)
    else:
        return None
    return orjson.dumps(detail).decode()
