import pytest

from tests.support.events import Bench


@pytest.fixture
def refused(bench: Bench):
    """Asserts that an event gets this code, a message with each of these words, and leaves no trace."""

    def check(code, words, type_, data, key=None):
        before = bench.admission.size, bench.admission._connection.total_changes
        verdict = bench.submit(data) if type_ is None else bench.attempt(type_, data, key)
        assert (verdict.status, verdict.code, verdict.index, verdict.entry) == ("rejected", code, None, None)
        field, *causes = words
        assert verdict.message.startswith(field), verdict.message
        assert all(cause in verdict.message for cause in causes), verdict.message
        assert (bench.admission.size, bench.admission._connection.total_changes) == before

    return check
