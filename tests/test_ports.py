"""The tests' own servers never meet on a port."""

import subprocess
import sys
from pathlib import Path

from tests.support.nats import free_port

DRAWING_THE_SAME = """
import secrets, sys
from itertools import chain, repeat
from tests.support.nats import free_port

draws = chain([int(sys.argv[1]) - 12_000], map(secrets.randbelow, repeat(20_000)))
secrets.randbelow = lambda _: next(draws)
print(free_port())
"""


def test_a_port_that_nothing_listens_on_yet_is_not_given_to_another_process():
    port = free_port(2) + 1
    command = [sys.executable, "-c", DRAWING_THE_SAME, str(port)]
    assert int(subprocess.check_output(command, cwd=Path(__file__).parents[1])) != port
