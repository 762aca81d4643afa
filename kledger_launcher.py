"""Where the `kledger` command starts.

`api`, `ledger` and `projections` are common names, and PYTHONPATH is searched before what is installed. So
importing this module binds those three to the folders beside it, and leaves the search for all else as it is.
A worker process imports it before anything else, and so is bound in the same way.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path


class _OwnPackages:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in ("api", "ledger", "projections"):
            return None
        return PathFinder.find_spec(name, [str(Path(__file__).parent)])


sys.meta_path.insert(0, _OwnPackages())


def main() -> None:
    from api.cli import main as run  # only once the names are bound, and never in a worker

    run()


if __name__ == "__main__":
    main()
