"""Work, counted in steps of SQLite and of Python."""

import sys
from contextlib import contextmanager


class Work:
    def __init__(self):
        self.steps = 0

    def count(self, *_):
        self.steps += 1

    @contextmanager
    def counted(self, *connections):
        for connection in connections:
            connection.set_progress_handler(self.count, 10)
        sys.setprofile(self.count)
        try:
            yield self
        finally:
            sys.setprofile(None)
            for connection in connections:
                connection.set_progress_handler(None, 1)


def work_of_writing(bench, *event):
    with Work().counted(bench.admission._connection, bench.projector.connection) as work:
        bench.send(*event)
    return work.steps


def work_of_asking(bench, query, *arguments):
    with bench.views.read() as snapshot, Work().counted(snapshot.connection) as work:
        query(snapshot, *arguments)
    return work.steps
