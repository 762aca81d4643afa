"""Questions put to the views. Each takes a snapshot and gives one of `ledger.answers`."""
