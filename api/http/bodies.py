"""Request bodies, bounded before they are buffered: each by itself, all together, and in time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from fastapi import HTTPException, Request

from ledger import limits
from ledger.errors import Code, Rejection, UnreachableError

_ALL_BYTES = 3 * limits.ARTIFACT_BYTES
_SILENCE_SECONDS = 30
_SLOW_SECONDS = 5  # a body that is still arriving after this long may have to make room


@dataclass(eq=False, slots=True)
class _Upload:
    began: float
    deadline: asyncio.Timeout
    held: int = 0
    is_displaced: bool = False


class Bodies:
    def __init__(self) -> None:
        self._held = 0
        self._arriving: list[_Upload] = []  # oldest first

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        """The body, which counts against the shared allowance until the block ends."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "Content-Encoding: bodies are not decompressed; send this one as it is")
        _check_size(int(request.headers.get("content-length", 0)), limit)
        upload = _Upload(_now(), asyncio.timeout(_SILENCE_SECONDS))
        try:
            yield await self._receive(upload, request.stream(), limit)
        finally:
            self._held -= upload.held

    async def _receive(self, upload: _Upload, stream: AsyncIterator[bytes], limit: int) -> bytes:
        chunks = []
        self._arriving.append(upload)
        try:
            async with upload.deadline:
                async for chunk in stream:
                    if upload.is_displaced:
                        break
                    self._hold(upload, len(chunk), limit)
                    chunks.append(chunk)
                    upload.deadline.reschedule(_now() + _SILENCE_SECONDS)
        except TimeoutError:
            if not upload.is_displaced:
                raise HTTPException(408, f"body: nothing arrived for {_SILENCE_SECONDS} seconds") from None
        finally:
            self._arriving.remove(upload)
        if upload.is_displaced:
            raise UnreachableError("this upload was slow, and others needed its room; send it again")
        return b"".join(chunks)

    def _hold(self, upload: _Upload, size: int, limit: int) -> None:
        _check_size(upload.held + size, limit)
        # Artifacts displace nothing, or many slow ones could each keep the others from ever finishing.
        if self._held + size > _ALL_BYTES and limit <= limits.BATCH_BYTES:
            self._make_room(upload, size)
        if self._held + size > _ALL_BYTES:
            raise UnreachableError("too many uploads are under way; send again shortly")
        upload.held += size
        self._held += size

    def _make_room(self, upload: _Upload, size: int) -> None:
        """Anyone may begin an upload and never finish it, which must not keep events from the ledger."""
        for slow in self._arriving:
            if self._held + size <= _ALL_BYTES or upload.began - slow.began <= _SLOW_SECONDS:
                return
            if slow.held and not slow.deadline.expired():
                self._held -= slow.held
                slow.held, slow.is_displaced = 0, True
                slow.deadline.reschedule(_now())


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Rejection(Code.TOO_LARGE, f"body: the limit for this route is {limit:,} bytes")


def _now() -> float:
    return asyncio.get_running_loop().time()
