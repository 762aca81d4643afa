"""Nodes in the test's own event loop."""

import asyncio
import time

from ledger.errors import LedgerError
from ledger.events.envelope import sign_event
from ledger.jetstream.access import NatsAccess
from ledger.node.config import NodeConfig, Role
from ledger.node.node import Node
from ledger.signing.keys import SigningKey


def node_on(server, data, role=Role.SEQUENCER, **settings):
    return Node(NodeConfig(data, role, NatsAccess(server.url), **settings))


def sources(node, *slugs):
    """One event for each slug, signed by the key that founded the node's ledger."""
    owner = SigningKey.load(node.folder.admin_key)
    origin = node.verifier_key.name
    return [
        sign_event(owner, origin, "source.described", {"slug": slug, "name": slug}).spell() for slug in slugs
    ]


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        await asyncio.sleep(0.01)


async def ready(node):
    await until(lambda: node.failure.done() or not node.not_ready_reason())
    assert not node.not_ready_reason()


async def write(node, *slugs):
    """Commit each event in a block of its own."""
    await ready(node)
    for envelope in sources(node, *slugs):
        [verdict] = await node.submit([envelope])
        assert verdict.status == "accepted"


async def failure_of(node):
    """The message with which a node stops, at its start or after it."""
    try:
        async with node:
            return str(await asyncio.wait_for(node.failure, 60))
    except LedgerError as error:
        return str(error)
