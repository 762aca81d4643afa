import pytest

from ledger.importers import Invalid, Result
from tests.support.results import items_of, save


@pytest.fixture
def items(tmp_path):
    """Saves some content, and reads it back as items of a kind."""
    return lambda content, kind=object, **options: items_of(
        save(tmp_path / "host" / "file", content), kind, **options
    )


@pytest.fixture
def runs(items):
    """The results of content that has no invalid row."""

    def read(content, **options):
        found = items(content, Result | Invalid, **options)
        assert [item for item in found if isinstance(item, Invalid)] == []
        return found

    return read


@pytest.fixture
def fault(items):
    """The one invalid row of some content."""

    def read(content, **options):
        [invalid] = items(content, Invalid, **options)
        return invalid

    return read
