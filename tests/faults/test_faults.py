"""The short form: each kind of fault once. Faults that share a layout share a ledger, to save its start."""

from dataclasses import replace

import pytest

from tests.faults import faults as f
from tests.faults.tripwire import STEPS
from tests.faults.world import World, check_ledger


def suffer(world, *faults):
    for fault in faults:
        fault(world)
        world.wait_for_writes()
    check_ledger(world)


def test_kill_9_with_a_private_server(tmp_path):
    with World(tmp_path, "private", seed=1) as world:
        suffer(world, f.kill_service, f.kill_nats, f.stop_service)


def test_a_failure_before_and_after_each_step_of_a_commit(tmp_path):
    with World(tmp_path, "single", seed=2) as world:
        for step in STEPS:
            for side in ("before", "after"):
                f.fail_step(world, step, side)  # trips only once the last failure is recovered from
        for step in ("append", "sync"):
            f.kill_at_step(world, step, "after")
        suffer(world, f.stall_nats, f.kill_both)


def test_either_copy_is_rolled_back_deleted_or_corrupt(tmp_path):
    with World(tmp_path, "single", seed=3) as world:
        suffer(
            world, f.roll_back_store, f.delete_store, f.corrupt_store
        )  # checked before the other copy is hit
        suffer(world, f.roll_back_replica, f.delete_replica_in_use, f.corrupt_replica)


def test_two_sequencers_with_one_paused_in_mid_commit(tmp_path):
    with World(tmp_path, "pair", seed=4) as world:
        f.freeze_sequencer(world, "append", "before")
        world.wait_for_writes()
        f.freeze_sequencer(world, "append", "after")
        check_ledger(world)


def test_the_shipped_cluster_loses_its_leader_and_is_sent_rubbish(tmp_path):
    with World(tmp_path, "cluster", seed=5, reader=True) as world:
        suffer(world, f.foreign_messages, f.inbox_garbage, f.lose_leader)


def test_the_check_notices_a_lost_promise_and_a_fork(tmp_path):
    with World(tmp_path, "private", seed=6) as world:
        world.record.promises.append((b"never logged", 1, None))
        with pytest.raises(AssertionError, match="lost"):
            check_ledger(world)
        world.record.promises.remove((b"never logged", 1, None))
        world.record.checkpoints.append(replace(world.record.checkpoints[0], root=bytes(32)))
        with pytest.raises(AssertionError, match="fork"):
            check_ledger(world)
