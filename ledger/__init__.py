"""What is true: manifests, events, keys, admission and the log."""
