"""Everything that speaks to NATS: the log stream, the checkpoint, the inbox, artifacts, the server."""
