"""The `kledger` command in this process, which costs a hundredth of starting it."""

import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import NamedTuple
from unittest import mock

import typer

from api import cli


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


@cache
def _command(build=cli.build):
    """Building it is most of what a command costs here."""
    return typer.main.get_command(build())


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
        mock.patch.object(cli, "build", _command),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stopped:
            status = stopped.code or 0
    return Outcome(status, out.getvalue(), err.getvalue())


class Terminal:
    """Commands against one service, as its owner unless `--key` says otherwise."""

    def __init__(self, service, folder):
        self.service, self.folder = service, folder

    def __call__(self, *args, stdin=None):
        return kledger(*args, env=self.service.env, stdin=stdin)

    @property
    def size(self):
        return self.service.http.get("/log/checkpoint").text.split("\n")[1]

    def key(self, operator, *roles):
        """The file of a newly registered key."""
        key = self.service.register(operator, *roles)
        key.save(path := self.folder / f"{key.id[-8:]}.key")
        return path

    def refuses(self, status, cause, *args):
        """The command must fail like this, and leave the log as it was."""
        size = self.size
        outcome = self(*args)
        assert (outcome.status, self.size) == (status, size), outcome
        assert cause in " ".join(outcome.err.split()), outcome.err
        return outcome
