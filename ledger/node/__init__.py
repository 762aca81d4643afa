"""A running ledger: the sequencer, the follower, and the one facade that a service holds."""
