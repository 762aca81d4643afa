"""Real processes under seeded faults. `python -m tests.faults.long` runs the long form."""
