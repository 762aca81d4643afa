"""Artifacts in a NATS object store, each under its digest. Any object-store client can read them."""

import base64
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import orjson

from ledger import limits
from ledger.jetstream.streams import JetStream, Message, NoStreamError

_CHUNK_BYTES = 256 * limits.KIB
_NAME = re.compile(r"sha256:[0-9a-f]{64}")
_CHUNKS_ID = re.compile(r"[0-9A-Za-z]{1,64}")


class _Object(NamedTuple):
    name: str
    chunks_id: str
    size: int


class ObjectStore:
    """nats-py's own store reads through a consumer and purges as it writes, which only an owner may do."""

    def __init__(self, jetstream: JetStream) -> None:
        self._jetstream = jetstream
        self._subjects = jetstream.subjects
        self._stream = jetstream.subjects.artifact_stream

    async def has(self, digest: str) -> bool:
        return await self._describe(digest) is not None

    async def get(self, digest: str) -> bytes | None:
        """Whatever is stored under the digest, up to the size limit. The caller checks it."""
        stored = await self._describe(digest)
        if stored is None:
            return None
        subject = self._subjects.artifacts(f"C.{stored.chunks_id}")
        chunks, sequence, size = [], 0, 0
        while size < min(stored.size, limits.ARTIFACT_BYTES):
            chunk = await self._jetstream.following(self._stream, subject, sequence)
            if chunk is None:
                break
            chunks.append(chunk.data)
            sequence, size = chunk.sequence, size + len(chunk.data)
        return b"".join(chunks)

    async def put(self, digest: str, content: bytes) -> None:
        """The description goes last, so that an interrupted upload leaves no object."""
        chunks_id = secrets.token_hex(11)
        offsets = range(0, len(content), _CHUNK_BYTES)
        for offset in offsets:
            chunk = content[offset : offset + _CHUNK_BYTES]
            await self._jetstream.publish(self._subjects.artifacts(f"C.{chunks_id}"), chunk)
        description = {
            "name": digest,
            "bucket": self._subjects.bucket,
            "nuid": chunks_id,
            "size": len(content),
            "chunks": len(offsets),
            "digest": "SHA-256=" + _url_safe(bytes.fromhex(digest.removeprefix("sha256:"))),
            "options": {"max_chunk_size": _CHUNK_BYTES},
        }
        await self._jetstream.publish(
            self._subject_of(digest), orjson.dumps(description), {"Nats-Rollup": "sub"}
        )

    async def names(self, after: int) -> AsyncIterator[tuple[int, str | None]]:
        """The sequence and name of each description after the sequence `after`; None if it is unreadable."""
        while message := await self._jetstream.following(
            self._stream, self._subjects.artifacts("M.>"), after
        ):
            after, stored = message.sequence, _parse(message)
            yield after, stored.name if stored else None

    async def _describe(self, digest: str) -> _Object | None:
        try:
            message = await self._jetstream.last(self._stream, self._subject_of(digest))
        except NoStreamError:
            return None
        return _parse(message) if message else None

    def _subject_of(self, digest: str) -> str:
        return self._subjects.artifacts(f"M.{_url_safe(digest.encode())}")


def _parse(message: Message) -> _Object | None:
    with suppress(ValueError):
        match orjson.loads(message.data):
            case {"deleted": True}:
                pass
            case {"name": str(name), "nuid": str(chunks_id), "size": int(size)} if _NAME.fullmatch(name):
                return _Object(name, chunks_id, size) if _CHUNKS_ID.fullmatch(chunks_id) else None
    return None


def _url_safe(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode()
