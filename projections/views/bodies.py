"""The text of manifests, which is most of what the log holds and the least asked for."""

import sqlite3
from collections.abc import Mapping
from typing import Any

import orjson
import zstandard

from ledger.disposable import insert_rows


def store_payloads(connection: sqlite3.Connection, payloads: Mapping[int, bytes]) -> None:
    """By the index of their events."""
    compress = zstandard.ZstdCompressor(1, write_checksum=True).compress
    insert_rows(connection, "payloads", [(index, compress(payload)) for index, payload in payloads.items()])


def first_body(connection: sqlite3.Connection, manifest: int) -> dict[str, Any]:
    """The manifest as it was first ingested."""
    return _stored(connection, manifest)[0]


def manifest_body(connection: sqlite3.Connection, manifest: int) -> dict[str, Any]:
    """The manifest as it may be shown."""
    body, metadata = _stored(connection, manifest)
    return body | {"metadata": orjson.loads(metadata)} if metadata else body


def _stored(connection: sqlite3.Connection, manifest: int) -> tuple[dict[str, Any], str | None]:
    body, metadata, place, payload = connection.execute(
        "SELECT body, metadata, place, zstd FROM manifests"
        " LEFT JOIN payloads ON body IS NULL AND payloads.position = manifests.position WHERE id = ?",
        (manifest,),
    ).fetchone()
    try:
        if body is not None:
            return orjson.loads(body), metadata
        return orjson.loads(zstandard.decompress(payload or b""))["data"]["manifests"][place], metadata
    except (zstandard.ZstdError, ValueError) as error:
        raise sqlite3.DatabaseError(f"the text of a manifest is damaged: {error}") from None
