"""The reference data, which lives beside the checkout and is not part of it."""

from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def reference(name):
    """The path of a reference file; skips the test where it is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the reference data is not beside this checkout: ../shared/data/{name}")
    return path
