"""The ways in: HTTP routes, pages, the command line and process wiring."""
