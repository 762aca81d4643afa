"""The rule for `manifests.ingested`, which is admitted whole or not at all."""

from ledger.admission.case import Case, Gain, Held, unknown_manifest
from ledger.errors import Code, Rejection, quoted
from ledger.events.inspection import Outline


def ingest(case: Case) -> Gain | None:
    carried = {outline.digest: outline for outline in case.outlines}
    claims = [(n, outline.claim) for n, outline in enumerate(case.outlines) if outline.claim]
    for n, claim in claims:
        if not case.signer.produces(claim.source):
            raise Rejection(
                Code.FORBIDDEN,
                f"data.manifests[{n}].spec.sourceNative.source: this key may not ingest under {claim.source}",
            )

    needed = {digest for _, claim in claims for digest in (claim.protocol, claim.environment)}
    held = case.holdings.held(needed.union(carried))
    kinds = {digest: manifest.outline.kind for digest, manifest in held.items()}
    kinds.update((digest, outline.kind) for digest, outline in carried.items())
    for n, claim in claims:
        where = f"data.manifests[{n}]"
        case.refuse_future_run(claim, where)
        if kinds.get(claim.protocol) != "BenchmarkProtocol":
            raise unknown_manifest(f"{where}.spec.protocolDigest", "BenchmarkProtocol", claim.protocol)
        if kinds.get(claim.environment) != "ExecutionEnvironment":
            raise unknown_manifest(
                f"{where}.spec.environmentDigest", "ExecutionEnvironment", claim.environment
            )

    gain = Gain([outline for digest, outline in carried.items() if _is_new(case, outline, held.get(digest))])
    for run, alias in case.data.get("aliases", {}).items():
        if run not in carried or not carried[run].claim:
            raise Rejection(Code.UNKNOWN_REFERENCE, f"data.aliases: {run} is not a run of this event")
        if alias not in gain.aliases and not case.holdings.has_alias(alias):
            gain.aliases.append(alias)
    return gain if gain.manifests or gain.aliases else None


def _is_new(case: Case, outline: Outline, held: Held | None) -> bool:
    if held is None:
        return True
    if outline.claim is None:
        return False
    if not case.trail.is_present(held.ingestions):
        return True
    host = case.trail.carrier(held.ingestions).host
    if host != case.data.get("host"):
        under = f"under the host {quoted(host)}" if host else "without a host"
        raise Rejection(Code.CONFLICT, f"data.host: the run {outline.digest} is on the ledger {under}")
    return False
