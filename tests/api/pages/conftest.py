import pytest

from tests.support.service import Service
from tests.support.showcase import Showcase


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("pages") / "data", env={"KLEDGER_RATE_LIMIT": 0}) as service:
        yield Showcase(service)
