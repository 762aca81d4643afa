"""Wires a node, its views and the HTTP server into one process."""

import sys

# nats-py loads aiohttp if it can, for the WebSockets that no node uses. That would hold 11 MB.
if "aiohttp" not in sys.modules:
    sys.modules["aiohttp"] = None  # type: ignore[assignment]
    import nats  # noqa: F401

    del sys.modules["aiohttp"]
