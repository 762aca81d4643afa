"""Request bodies, bounded before they are buffered: each by itself, all together, and in time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request

from ledger import limits
from ledger.errors import Code, Rejection, UnreachableError

_ALL_BYTES = 3 * limits.ARTIFACT_BYTES
_SILENCE_SECONDS = 30


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        """The body, which counts against the shared allowance until the block ends."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "Content-Encoding: bodies are not decompressed; send this one as it is")
        too_large = Rejection(Code.TOO_LARGE, f"body: the limit for this route is {limit:,} bytes")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        chunks, size, stream = [], 0, request.stream()
        try:
            while chunk := await _next_chunk(stream):
                size += len(chunk)
                self._held += len(chunk)
                if size > limit:
                    raise too_large
                if self._held > _ALL_BYTES:
                    raise UnreachableError("too many uploads are under way; send again shortly")
                chunks.append(chunk)
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            self._held -= size


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_SILENCE_SECONDS):
            return await anext(stream, b"")
    except TimeoutError:
        raise HTTPException(408, f"body: nothing arrived for {_SILENCE_SECONDS} seconds") from None
