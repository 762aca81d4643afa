"""Worker processes: what they answer, and how they end."""

import os
import signal
import subprocess
import sys
import time
import weakref
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import psutil
import pytest

from ledger.errors import Code, Rejection
from ledger.events.entry import split_entry
from ledger.workers import worker_pool
from tests.support.nats import wait_until

BUSY_PARENT = """
import os
from ledger.workers import worker_pool

pool = worker_pool(1)
worker = pool.submit(os.getpid).result()
pool.submit(exec, f"print({worker}, flush=True); import time; time.sleep(200)").result()
"""


def test_a_worker_answers_in_order_and_outlasts_errors_and_signals():
    with worker_pool(1) as pool:
        worker = pool.submit(os.getpid).result()
        for meant_for_the_parent in (signal.SIGINT, signal.SIGTERM):
            os.kill(worker, meant_for_the_parent)
        with pytest.raises(Rejection) as refused:
            pool.submit(split_entry, b"").result()
        assert refused.value.code == Code.MALFORMED
        large = [bytes([letter]) * 3_000_000 for letter in b"abc"]
        assert list(pool.map(bytes.upper, large)) == list(map(bytes.upper, large))
        assert pool.submit(os.getpid).result() == worker
    assert not psutil.pid_exists(worker)


def test_a_call_is_let_go_once_it_is_sent_and_fails_if_its_worker_dies():
    with worker_pool(1) as pool:
        worker, argument = pool.submit(os.getpid).result(), {1}
        held = weakref.ref(argument)
        sleeping = pool.submit(eval, "__import__('time').sleep(200)", {"argument": argument})
        del argument
        wait_until(lambda: held() is None, "the argument is freed")
        os.kill(worker, signal.SIGKILL)
        for call in (sleeping, pool.submit(time.time)):
            with pytest.raises(BrokenProcessPool):
                call.result()


def test_a_busy_worker_ends_when_its_parent_is_killed():
    command, root = [sys.executable, "-c", BUSY_PARENT], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as parent:
        assert psutil.Process(int(parent.stdout.readline())).ppid() == parent.pid
        parent.kill()
        parent.communicate(timeout=60)  # the worker holds the same pipe
