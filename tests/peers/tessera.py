"""Has Tessera's fsck check a served log and its export, at the sizes where tiles change shape.

    python -m tests.peers.tessera PATH_OF_TLOGPEER

`tlogpeer check URL_OR_DIR VKEY` is a small Go program around github.com/transparency-dev/tessera/fsck.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger import limits
from tests.support.service import COMMAND, Service, clean_environment

SIZES = (1, 255, 256, 257, 65_536, 66_000)


def grow(service, size):
    have = int(service.http.get("/log/checkpoint").text.split("\n")[1])
    for first in range(have, size, limits.BATCH_EVENTS):
        numbers = range(first, min(first + limits.BATCH_EVENTS, size))
        events = [
            service.sign("source.described", {"slug": f"source-{n}", "name": "Filler"}) for n in numbers
        ]
        answer = service.http.post("/v1/events/batch", content=b"\n".join(events)).raise_for_status().json()
        assert answer["results"][-1]["index"] == numbers[-1], answer["results"][-1]


def accepts(peer, where, vkey):
    checked = subprocess.run([peer, "check", where, vkey], capture_output=True, text=True, timeout=600)
    return checked.returncode == 0 and checked.stdout.strip() == "ok", checked.stderr


def main(peer):
    with TemporaryDirectory() as scratch, Service(Path(scratch, "data")) as service:
        export = Path(scratch, "export")
        for size in SIZES:
            grow(service, size)
            subprocess.run([*COMMAND, "export", export], env=clean_environment(**service.env), check=True)
            for where in (f"{service.url}/log/", export):
                is_accepted, complaint = accepts(peer, where, service.vkey)
                if not is_accepted:
                    sys.exit(f"{size:,} entries: Tessera refuses {where}\n{complaint}")
            print(f"{size:,} entries: Tessera accepts the served log and the export", flush=True)
        subprocess.run([*COMMAND, "audit", export, "--vkey", service.vkey], check=True)

        bundle = export / "tile/entries/100"
        bundle.write_bytes(bundle.read_bytes().replace(b'"at"', b'"At"', 1))
        if accepts(peer, export, service.vkey)[0]:
            sys.exit("Tessera accepts an altered export, so this check shows nothing")
        print("Tessera refuses the export once a byte of it is changed")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
