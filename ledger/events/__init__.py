"""Events: what may be said, how it is signed, and the checks that need no knowledge of the ledger."""
