"""Wires a node, its views and the HTTP server into one process."""
