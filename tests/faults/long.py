"""The long form: `python -m tests.faults.long [--seed N] [LAYOUT…]`. KLEDGER_NATS_SERVER picks the server."""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from itertools import product
from pathlib import Path

from ledger.jetstream.private_server import find_server
from tests.faults import faults as f
from tests.faults.tripwire import STEPS
from tests.faults.world import World, check_ledger

FAULTS_A_LEDGER = 24  # each check audits from entry 0, so a ledger is kept short
OUTAGE_SECONDS = 15
SIDES = list(product(STEPS, ("before", "after")))


def times(count, *faults):
    return [(fault,) for fault in faults] * count


PLAN = {
    "single": [
        *[(fault, *side) for fault in (f.fail_step, f.fail_step, f.kill_at_step) for side in SIDES],
        *times(12, f.kill_nats, f.roll_back_store, f.corrupt_store, f.corrupt_any_file),
        *times(8, f.delete_store, f.delete_stream, f.foreign_messages, f.inbox_garbage),
        *times(8, f.stall_nats, f.delete_replica_in_use),
        *times(4, f.corrupt_replica, f.roll_back_replica),
        *times(3, f.kill_service, f.kill_both),
        *times(2, f.delete_replica),
    ],
    "private": [
        *times(10, f.kill_nats),
        *times(3, f.kill_service),
        *times(1, f.stop_service, f.delete_replica),
    ],
    "pair": [
        *[(f.freeze_sequencer, *side) for side in SIDES],
        *times(2, f.freeze_sequencer, f.kill_nats),
        *times(1, f.kill_service, f.kill_both, f.stop_service, f.foreign_messages),
    ],
    "cluster": [
        *times(10, f.lose_leader),
        *times(2, f.freeze_sequencer, f.foreign_messages, f.inbox_garbage),
        *times(1, f.kill_service, f.kill_nats, f.kill_both, f.stop_service),
    ],
}


def run_ledger(layout, seed, plan, totals, outages):
    folder = Path(tempfile.mkdtemp(prefix="kledger-faults-"))
    print(f"{layout}, in {folder}, which is kept if a check fails", flush=True)
    with World(folder, layout, seed, reader=layout != "private") as world:
        for fault, *details in plan:
            print(time.strftime("%H:%M:%S"), fault.__name__, *details, flush=True)
            if outage := fault(world, *details):
                outages.append(round(outage, 1))
            check_ledger(world)
            totals["faults passed"] += 1
        totals["acknowledged events"] += len(world.record.promises)
        totals["receipts"] += sum(1 for *_, receipt in world.record.promises if receipt)
        totals["distinct checkpoints"] += len(set(world.record.checkpoints))
    shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("layouts", nargs="*", metavar="LAYOUT", help=f"some of: {', '.join(PLAN)}")
    arguments = parser.parse_args()
    subprocess.run([find_server(), "--version"], check=True)
    started, totals, outages = time.monotonic(), Counter(failures=0), []
    for layout in arguments.layouts or PLAN:
        plan = random.Random(arguments.seed).sample(PLAN[layout], len(PLAN[layout]))
        for first in range(0, len(plan), FAULTS_A_LEDGER):
            try:
                run_ledger(
                    layout, f"{arguments.seed} {first}", plan[first:][:FAULTS_A_LEDGER], totals, outages
                )
            except Exception:
                traceback.print_exc()
                totals["failures"] += 1
    print(f"{time.monotonic() - started:.0f} s:", dict(totals))
    print("seconds without writes after the leader's loss:", sorted(outages))
    return totals["failures"] > 0 or any(outage > OUTAGE_SECONDS for outage in outages)


if __name__ == "__main__":
    sys.exit(main())
