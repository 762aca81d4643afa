"""The `kledger` command in this process, which costs a hundredth of starting it."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from api.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def ok(self):
        assert self.status == 0, self.out + self.err
        return self


def kledger(*args, env=None, stdin=None):
    """Only the KLEDGER_ variables in `env` are set."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KLEDGER_")}
    environment.update({name: str(value) for name, value in (env or {}).items()})
    given = stdin.encode() if isinstance(stdin, str) else stdin or b""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch.object(sys, "argv", ["kledger", *map(str, args)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(given))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stopped:
            status = stopped.code or 0
    return Outcome(status, out.getvalue(), err.getvalue())
