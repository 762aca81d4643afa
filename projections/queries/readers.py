"""The threads that answer questions: many for the cheap ones, and a few apart for those that turn out costly."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from projections.queries.snapshot import Snapshot, Views

Result = TypeVar("Result")

_CHEAP_SECONDS = 0.15  # of CPU; well above what a full page takes, which would else be made twice
_HEAD_START_SECONDS = 0.005
_STEPS_BETWEEN_LOOKS = 5000  # of SQLite's machine


class Readers:
    """Nobody knows beforehand what a question costs. One that outlasts its time starts again among the costly ones.

    sqlite3 gives up the interpreter at every value that it reads, so threads that read at once pass it to and fro
    and take up to twice the work. Each read therefore has a head start on the next, in which most are done.
    """

    def __init__(self, views: Views) -> None:
        self._views = views
        self._cheap, self._costly = ThreadPoolExecutor(6, "reader"), ThreadPoolExecutor(2, "slow-reader")
        self._turn = asyncio.Lock()

    async def run(self, query: Callable[[Snapshot], Result], at: str | None, now: int | None) -> Result:
        """`query` may be begun twice. Cancelling stops it at SQLite's next look."""
        abandoned = threading.Event()

        def attempt(seconds: float) -> Result:
            deadline = time.thread_time() + seconds
            with self._views.read(at, now) as snapshot:
                watch = snapshot.connection.set_progress_handler
                watch(lambda: abandoned.is_set() or time.thread_time() > deadline, _STEPS_BETWEEN_LOOKS)
                try:
                    return query(snapshot)
                finally:
                    watch(None, 0)

        try:
            try:
                return await self._in_turn(partial(attempt, _CHEAP_SECONDS))
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                    raise
            return await asyncio.get_running_loop().run_in_executor(self._costly, attempt, float("inf"))
        finally:
            abandoned.set()

    def close(self) -> None:
        for threads in (self._cheap, self._costly):
            threads.shutdown(cancel_futures=True)
        self._views.close()

    async def _in_turn(self, work: Callable[[], Result]) -> Result:
        async with self._turn:
            answer = asyncio.get_running_loop().run_in_executor(self._cheap, work)
            try:
                await asyncio.wait([answer], timeout=_HEAD_START_SECONDS)
            except asyncio.CancelledError:
                answer.cancel()
                raise
        return await answer
