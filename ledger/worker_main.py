"""What a process of `ledger.workers` does: it answers pickled calls, one at a time."""

import gc
import logging
import os
import pickle
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

from ledger.limits import KIB

BUFFER_BYTES = 512 * KIB  # most calls and answers then take one system call


def serve(descriptor: int, niceness: int) -> None:
    # Signals sent to the whole group are the parent's to act on: it needs its workers while it drains.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(niceness)
    with suppress(AttributeError, OSError):  # where Linux allows it, a worker that wakes waits its turn
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    logging.disable()  # the parent owns the log's format, and is told what matters
    gc.set_threshold(100_000, 50, 100)  # parsed JSON holds no cycles, so looking for them often is waste
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    channel = socket.socket(fileno=descriptor).makefile("rwb", BUFFER_BYTES)
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):  # the parent has gone
        while True:
            pickle.dump(_outcome(pickle.load(channel)), channel)
            channel.flush()


def _outcome(call: Callable[[], object]) -> tuple[object, Exception | None]:
    try:
        return call(), None
    except Exception as error:
        error.add_note(f"In the worker: {traceback.format_exc()}")
        return None, error


def _exit_with_parent() -> None:
    """Also in the middle of a call. The parent holds the other end of standard input, and writes nothing."""
    os.read(0, 1)
    os._exit(1)
