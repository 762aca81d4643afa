import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from ledger.errors import UnreachableError
from ledger.node.founding import initialise
from projections.live.tail import Order, Tail
from projections.queries.overview import stats
from projections.queries.snapshot import Views


def full_disk():
    return mock.patch(
        "projections.views.projector.open_disposable", side_effect=sqlite3.OperationalError("disk is full")
    )


def test_a_full_disk_holds_the_views_up_and_no_more(tmp_path):
    initialise(tmp_path)
    with full_disk(), pytest.raises(UnreachableError, match="disk is full"):
        Tail(tmp_path)
    with closing(Tail(tmp_path)) as tail, closing(Views(tmp_path / "views.db")) as views:
        assert tail.step().size == 1
        with full_disk(), pytest.raises(UnreachableError, match="disk is full"):
            tail.step(Order(reset=True))
        (tmp_path / "views.db").touch()
        with pytest.raises(UnreachableError, match="being rebuilt"), views.read():
            pass
        assert tail.step().was_reset
        with pytest.raises(UnreachableError, match="being rebuilt"), views.read():
            pass
        assert tail.step().size == 1
        with views.read() as snapshot:
            assert stats(snapshot).runs == 0
