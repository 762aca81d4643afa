"""The events so far, and which of them are in force.

Admission and the views each keep this table, and ask it the same questions through the same class.
"""

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import orjson

from ledger.admission.keys import FOUNDER_ROLES, Key
from ledger.events.types import SCHEMAS, Policy
from ledger.sql import insert_rows, is_digest, json_list, short

TRAIL_SCHEMA = f"""
CREATE TABLE events (
    position INTEGER PRIMARY KEY, -- the index in the log
    id TEXT NOT NULL,
    at INTEGER NOT NULL,          -- when it was sequenced, in microseconds since 1970
    type TEXT NOT NULL,
    signer TEXT NOT NULL,
    target TEXT,                  -- the run, event, protocol, key or source that it is about
    data TEXT NOT NULL            -- JSON; an ingestion's manifests and aliases are kept apart
);
CREATE INDEX events_by_id ON events ({short("id")});
CREATE INDEX events_by_type ON events (type);
CREATE INDEX events_by_signer ON events (signer);
CREATE INDEX events_by_target ON events (target) WHERE target IS NOT NULL;
"""

# These stay in force when their signer is distrusted; an admin undoes each by a later event.
BEYOND_DISTRUST = ("ledger.created", "key.registered", "key.revoked", "policy.changed")

_BY_ID = is_digest("id")
_REMEMBERED = 20_000


@dataclass(slots=True)
class Fact:
    """An event in its place in the log."""

    index: int
    id: str
    at: int
    type: str
    signer: str
    data: dict[str, Any]

    @property
    def target(self) -> str | None:
        field = SCHEMAS[self.type][1]
        return self.data[field] if field else None


class Ingestion(NamedTuple):
    position: int
    host: str | None


class Trail:
    """The first `size` events. `supposing` is one more that is not on the ledger, for a dry run."""

    def __init__(self, connection: sqlite3.Connection, size: int, supposing: Fact | None = None) -> None:
        self._connection = connection
        self._supposed = [supposing] if supposing else []
        self.size = size
        self._facts: dict[int, Fact] = {}
        self._keys: dict[tuple[str, int | None], Key] = {}
        self._withdrawals: dict[int, Fact | None] = {}
        self._policy: Policy | None = None

    def add(self, *facts: Fact) -> None:
        rows = [
            (fact.index, fact.id, fact.at, fact.type, fact.signer, fact.target, _spelled(fact.data))
            for fact in facts
        ]
        insert_rows(self._connection, "events", rows)
        self.size += len(facts)
        is_large = max(len(self._facts), len(self._withdrawals)) > _REMEMBERED
        if is_large or any(fact.type != "manifests.ingested" for fact in facts):
            self._facts, self._keys, self._withdrawals, self._policy = {}, {}, {}, None

    def at(self, index: int) -> Fact:
        if index not in self._facts:
            self._facts[index] = self._select("position = ?1", index)[0]
        return self._facts[index]

    def times_at(self, indexes: Collection[int]) -> dict[int, int]:
        query = "SELECT position, at FROM events WHERE position IN (SELECT value FROM json_each(?))"
        return dict(self._connection.execute(query, (json_list(indexes),)))

    def find(self, event_id: str) -> Fact | None:
        return next(iter(self._select(_BY_ID, event_id)), None)

    def about(self, target: str, type_: str | None = None) -> list[Fact]:
        """The events that name `target`, oldest first, in force or not."""
        facts = self._select("target = ?1", target) + [f for f in self._supposed if f.target == target]
        return [fact for fact in facts if type_ in (None, fact.type)] if facts else facts

    def about_each(self, targets: Collection[str]) -> Mapping[str | None, list[Fact]]:
        """The same for many targets, in one statement. Most have no event, and are left out."""
        found: dict[str | None, list[Fact]] = {}
        listed = "target IN (SELECT value FROM json_each(?1))"
        for fact in self._select(listed, json_list(targets)) + self._supposed:
            found.setdefault(fact.target, []).append(fact)
        return found

    def of_type(self, type_: str) -> list[Fact]:
        return self._select("type = ?1", type_) + [fact for fact in self._supposed if fact.type == type_]

    def has_signed(self, key_id: str) -> bool:
        query = "SELECT 1 FROM events WHERE signer = ? AND position < ?"
        return self._connection.execute(query, (key_id, self.size)).fetchone() is not None

    @property
    def policy(self) -> Policy:
        if self._policy is None:
            self._policy = [self.at(0), *self.of_type("policy.changed")][-1].data["policy"]
        return self._policy

    def key(self, key_id: str, before: int | None = None) -> Key:
        """The key as it stands, or as it stood just before the event at index `before`."""
        key = self._keys.get((key_id, before))
        if key is None:
            key = self._fold_key(key_id, self.size + 1 if before is None else before)
            if key.registered is not None:  # anyone can make up unregistered keys without end
                self._keys[key_id, before] = key
        return key

    def is_distrusted(self, fact: Fact) -> bool:
        return self.key(fact.signer).distrusts(fact.index)

    def withdrawal_of(self, fact: Fact) -> Fact | None:
        if fact.index not in self._withdrawals:
            trusted = (w for w in self.about(fact.id, "event.withdrawn") if not self.is_distrusted(w))
            self._withdrawals[fact.index] = next(trusted, None)
        return self._withdrawals[fact.index]

    def in_force(self, fact: Fact) -> bool:
        return not self.is_distrusted(fact) and self.withdrawal_of(fact) is None

    def first_in_force(self, target: str, type_: str) -> Fact | None:
        return next(filter(self.in_force, self.about(target, type_)), None)

    def description_of(self, source: str) -> Fact | None:
        return next(filter(self.in_force, reversed(self.about(source, "source.described"))), None)

    def carrier(self, ingestions: Sequence[Ingestion]) -> Ingestion:
        """The ingestion that speaks for a run: the first in force, or else the last."""
        return next((i for i in ingestions if self.in_force(self.at(i.position))), ingestions[-1])

    def is_present(self, ingestions: Sequence[Ingestion]) -> bool:
        """Whether a run with these ingestions is on the ledger, so that ingesting it again adds nothing."""
        return any(self.in_force(self.at(ingestion.position)) for ingestion in ingestions)

    def _fold_key(self, key_id: str, before: int) -> Key:
        key, changed = Key(key_id), 0
        if self.size and (first := self.at(0)).signer == key_id:
            key = Key(key_id, first.data["name"], first.data["operator"], FOUNDER_ROLES, frozenset("*"), 0)
        for fact in self.about(key_id):
            if fact.index >= before:
                break
            data = fact.data
            if fact.type == "key.registered":
                since, changed = fact.index if key.registered is None else key.registered, fact.index
                roles, sources = frozenset(data["roles"]), frozenset(data.get("sources", ()))
                key = Key(key_id, data["name"], data["operator"], roles, sources, since)
            else:
                key = replace(key, revoked=key.revoked or fact.index, distrust_from=data.get("distrustFrom"))
        if "owner" in key.roles and any(
            changed < fact.index < before and "owner" in fact.data["roles"]
            for fact in self.of_type("key.registered")
        ):
            key = replace(key, roles=key.roles - {"owner"})
        return key

    def _select(self, condition: str, value: object) -> list[Fact]:
        rows = self._connection.execute(
            f"SELECT position, id, at, type, signer, data FROM events"
            f" WHERE {condition} AND +position < ?2 ORDER BY position",
            (value, self.size),
        )
        return [
            Fact(index, id_, at, type_, signer, orjson.loads(data))
            for index, id_, at, type_, signer, data in rows
        ]


def _spelled(data: dict[str, Any]) -> str:
    return orjson.dumps({field: value for field, value in data.items() if field != "aliases"}).decode()
