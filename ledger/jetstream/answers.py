"""Verdicts as they travel back from the inbox."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import orjson

from ledger import limits
from ledger.errors import Code
from ledger.events.verdict import Verdict, VerdictStatus


@dataclass(frozen=True)
class Answer:
    """The verdict on one envelope."""

    status: VerdictStatus
    id: str | None = None
    index: int | None = None
    code: str | None = None
    message: str | None = None
    receipt: str | None = None
    new_runs: int = 0

    @classmethod
    def of(cls, verdict: Verdict, receipt: str | None = None) -> Self:
        return cls(
            verdict.status,
            verdict.id,
            verdict.index,
            verdict.code,
            verdict.message,
            receipt,
            verdict.new_runs,
        )

    @property
    def verdict(self) -> Verdict:
        code = Code(self.code) if self.code else None
        return Verdict(self.status, self.id, self.index, code, self.message, self.new_runs)


_JSON_NAMES = {name: name for name in ("status", "id", "index", "code", "message", "receipt")} | {
    "new_runs": "newRuns"
}
_PART_BYTES = limits.NATS_MESSAGE_BYTES - limits.KIB


def encode_parts(answers: Iterable[Answer], total: int) -> Iterator[bytes]:
    """The answers to one inbox message, as one NATS message or, where they do not fit, several."""
    first, size = 0, 0
    results: list[orjson.Fragment] = []
    for answer in answers:
        result = orjson.dumps({name: getattr(answer, field) for field, name in _JSON_NAMES.items()})
        if size + len(result) > _PART_BYTES:
            yield orjson.dumps({"first": first, "total": total, "results": results})
            first, size, results = first + len(results), 0, []
        results.append(orjson.Fragment(result))
        size += len(result) + 1
    yield orjson.dumps({"first": first, "total": total, "results": results})


def decode_part(message: bytes) -> dict[int, Answer]:
    """Answers by the place of their envelope. Anything but a verdict message gives none."""
    try:
        part = orjson.loads(message)
        return {
            place: Answer(**{field: result[name] for field, name in _JSON_NAMES.items()})
            for place, result in enumerate(part["results"], part["first"])
        }
    except (ValueError, TypeError, KeyError):
        return {}
