"""An event in one line."""

from ledger.admission.trail import Fact
from ledger.answers.wording import brief, quantity
from ledger.manifests.primary import primary_of
from projections.queries.snapshot import Snapshot
from projections.queries.statements import free_text
from projections.views.reach import CARRIED

_FORMS = {
    "ledger.created": "founded the ledger {name}",
    "key.registered": "registered {name} of {operator} as {roles}",
    "key.revoked": "revoked the key {key}",
    "policy.changed": "changed the policy",
    "source.described": "described the source {slug}",
    "run.attested": "attested {kind} on run {run}",
    "run.disputed": "disputed run {run} ({reason})",
    "dispute.resolved": "{outcome} the dispute {dispute}",
    "run.retracted": "retracted run {run}",
    "run.superseded": "superseded run {run} by {by}",
    "protocol.invalidated": "invalidated the protocol {protocol}",
    "event.withdrawn": "withdrew the event {event}",
}
_DIGESTS = ("key", "run", "by", "dispute", "protocol", "event")
_WORDS_SHOWN = 160


def summary_of(snapshot: Snapshot, fact: Fact) -> str:
    if fact.type == "manifests.ingested":
        return _ingestion(snapshot, fact)
    data = fact.data
    if fact.type == "rerun.reported":
        spec = data["run"]["spec"]
        primary = primary_of(spec) if spec["status"] == "passed" else None
        result = quantity(primary.value, primary.unit) if primary else spec["status"]
        return f"reran run {brief(data['of'])} on {data['host']}: {result}"

    shown = data | {field: brief(data[field]) for field in _DIGESTS if field in data}
    line = _FORMS[fact.type].format_map(shown | {"roles": ", ".join(data.get("roles", ()))})
    if "distrustFrom" in data:
        line += f", distrusted from index {data['distrustFrom']}"
    text = free_text(snapshot, fact)
    words = " ".join((text.get("detail") or text.get("note") or text.get("reason") or "").split())
    return f"{line}: {words[:_WORDS_SHOWN]}{'…' * (len(words) > _WORDS_SHOWN)}" if words else line


def _ingestion(snapshot: Snapshot, fact: Fact) -> str:
    query = f"SELECT count(*), total(kind = 'BenchmarkRun') FROM manifests WHERE id IN ({CARRIED})"
    manifests, runs = map(int, snapshot.connection.execute(query, (fact.index,)).fetchone())
    counts = ((runs, "run"), (manifests - runs, "other manifest" if runs else "manifest"))
    brought = " and ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts if count)
    return f"ingested {brought or 'aliases'}" + (f" on {fact.data['host']}" if "host" in fact.data else "")
