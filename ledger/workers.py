"""Worker processes that never outlive the process that started them."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress


def worker_pool(size: int, *, yielding: bool = False) -> ProcessPoolExecutor:
    """Workers that are `yielding` give way to other workers too when cores are short."""
    # Spawned, not forked: a fork would inherit sockets, SQLite handles, locks and private keys.
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _become_worker, (yielding,))


def _become_worker(yielding: bool) -> None:
    os.nice(9 if yielding else 4)  # answering readers and committing come first
    with suppress(AttributeError, OSError):  # where Linux allows it, a worker that wakes waits its turn
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    # Signals sent to the whole group are the parent's to act on: it needs its workers while it drains.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    logging.disable()  # the parent owns the log's format, and is told what matters
    gc.set_threshold(100_000, 50, 100)  # parsed JSON holds no cycles, so looking for them often is waste
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
