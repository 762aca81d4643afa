"""From result files to the ledger: read and check everything first, then send it through the client."""
