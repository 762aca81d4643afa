"""Reading both copies of the log through in the background, since a start checks only their tails."""

import asyncio
import time

from ledger.errors import UnreachableError
from ledger.jetstream.log_stream import LogStream
from ledger.node.local_log import LocalLog
from ledger.node.tasks import TICK_SECONDS, Pace
from ledger.storage.tables import DamagedReplicaError
from ledger.tlog.chain import Position
from ledger.tlog.errors import VerificationError

INTERVAL_SECONDS = 6 * 3600

_REST = 15  # times as long as it works
_EAGER_BLOCKS = 256  # a small log is checked at once


async def check_replica(local: LocalLog, rest: float = 0) -> None:
    """Raises DamagedReplicaError unless every signed block and hash is as it was written."""
    index, blocks, size, pace = 0, 0, local.size, Pace(rest)
    while index < size:
        index = await local.run(local.reader.check_block, index)
        if (blocks := blocks + 1) > _EAGER_BLOCKS:
            await pace.breathe()


async def scrub_replica(local: LocalLog) -> None:
    """Check the replica now, at intervals, and when a reader has met damage. Ends by raising."""
    due = 0.0
    while True:
        if not local.replica.is_in_place():
            raise DamagedReplicaError("its file was removed or replaced")
        if suspected := local.folder.suspect_mark.exists():
            local.folder.suspect_mark.unlink(missing_ok=True)
        if suspected or time.monotonic() >= due:
            await check_replica(local, 0 if suspected else _REST)
            due = time.monotonic() + INTERVAL_SECONDS
        await asyncio.sleep(TICK_SECONDS)


async def scrub_stream(local: LocalLog, stream: LogStream) -> None:
    """Check the stream now and at intervals. Ends by raising, having set recovery to read all of it."""
    while True:
        pace = Pace(_REST)
        try:
            async for position, _ in stream.read(Position()):
                if position.sequence > _EAGER_BLOCKS:
                    await pace.breathe()
        except VerificationError as error:
            local.stream_suspect = True
            raise UnreachableError(f"the log stream is damaged: {error}") from None
        await asyncio.sleep(INTERVAL_SECONDS)
