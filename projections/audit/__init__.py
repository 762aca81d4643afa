"""The audit: replaying a log through the service's own admission and projector, and comparing the answers."""
