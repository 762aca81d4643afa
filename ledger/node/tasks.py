"""Running a node's loops side by side, and keeping its background work out of the way."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from ledger.errors import UnreachableError

TICK_SECONDS = 1.0


async def race(*work: Coroutine[Any, Any, object]) -> None:
    """Run until one ends, then stop the rest. Raises what it raised, preferring an error that is fatal."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        dropped = any(task.cancelled() for task in tasks)
    finally:
        await cancel(*tasks)
    errors = [error for task in tasks if not task.cancelled() and (error := task.exception())]
    if errors:
        raise min(errors, key=lambda error: type(error) is UnreachableError)
    if dropped:  # nats-py cancels whatever waits on a connection that closes
        raise UnreachableError("the connection to NATS was lost")


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel tasks and wait for their end. `asyncio.wait_for` can swallow a cancellation, so insist."""
    interrupted = None
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        try:
            await asyncio.wait(running, timeout=0.25)
        except asyncio.CancelledError as error:
            interrupted = error
    for task in tasks:
        if not task.cancelled():
            task.exception()  # marks it as seen
    if interrupted:
        raise interrupted


async def signalled(event: asyncio.Event, seconds: float) -> bool:
    """Wait for an event, for at most `seconds`."""
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    return event.is_set()


class Pace:
    """Breaks up long work: after each 2 ms of it, rests for `rest` times as long, or only lets others run."""

    def __init__(self, rest: float = 0) -> None:
        self._rest = rest
        self._since = time.monotonic()

    async def breathe(self) -> None:
        if (worked := time.monotonic() - self._since) > 0.002:
            await asyncio.sleep(min(worked * self._rest, TICK_SECONDS))
            self._since = time.monotonic()
