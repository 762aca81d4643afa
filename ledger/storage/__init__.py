"""What a node keeps on its own disk: the data folder, the replica of the log, and artifacts."""
