"""The long form: `python -m tests.faults.long [--seed N] [LAYOUT…]`. KLEDGER_NATS_SERVER picks the server."""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

from ledger.jetstream.private_server import find_server
from tests.faults import faults as f
from tests.faults.tripwire import STEPS
from tests.faults.world import World, check_ledger

FAULTS_A_LEDGER = 20  # each check audits from entry 0, so a ledger is kept short
SIDES = list(product(STEPS, ("before", "after")))


def times(count, *faults):
    return [(fault,) for fault in faults] * count


PLAN = {
    "private": [*times(6, f.kill_service, f.kill_nats), *times(2, f.stop_service, f.delete_replica)],
    "single": [
        *[(fault, *side) for fault in (f.fail_step, f.fail_step, f.kill_at_step) for side in SIDES],
        *times(8, f.roll_back_store, f.corrupt_store, f.corrupt_any_file, f.corrupt_replica),
        *times(6, f.kill_service, f.kill_nats, f.kill_both, f.delete_store, f.delete_stream),
        *times(6, f.roll_back_replica, f.foreign_messages, f.inbox_garbage),
        *times(4, f.stall_nats, f.delete_replica, f.delete_replica_in_use),
    ],
    "pair": [
        *[(f.freeze_sequencer, *side) for side in SIDES],
        *times(2, f.freeze_sequencer, f.kill_service, f.kill_nats, f.stop_service, f.foreign_messages),
    ],
    "cluster": [
        *times(10, f.lose_leader),
        *times(2, f.freeze_sequencer, f.kill_service, f.kill_both, f.foreign_messages, f.inbox_garbage),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("layouts", nargs="*", metavar="LAYOUT", help=f"some of: {', '.join(PLAN)}")
    arguments = parser.parse_args()
    subprocess.run([find_server(), "--version"], check=True)
    started, totals, outages = time.monotonic(), Counter(), []
    for layout in arguments.layouts or PLAN:
        plan = random.Random(arguments.seed).sample(PLAN[layout], len(PLAN[layout]))
        for first in range(0, len(plan), FAULTS_A_LEDGER):
            folder = Path(tempfile.mkdtemp(prefix="kledger-faults-"))
            print(f"{layout}: {folder} is kept if a check fails", flush=True)
            with World(folder, layout, f"{arguments.seed} {first}", reader=layout != "private") as world:
                for fault, *details in plan[first : first + FAULTS_A_LEDGER]:
                    print(f"{time.monotonic() - started:6.0f} s ", fault.__name__, *details, flush=True)
                    if outage := fault(world, *details):
                        outages.append(round(outage, 1))
                    check_ledger(world)
                    totals["faults"] += 1
                totals["acknowledgements"] += len(world.record.promises)
                totals["receipts"] += sum(1 for *_, receipt in world.record.promises if receipt)
                totals["distinct checkpoints"] += len(set(world.record.checkpoints))
            shutil.rmtree(folder)
    print(f"passed in {time.monotonic() - started:.0f} s:", dict(totals))
    print("seconds without writes after the leader's loss:", sorted(outages))


if __name__ == "__main__":
    main()
