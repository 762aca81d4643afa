"""Admission: one deterministic function of the state so far and an entry, for sequencer and auditor alike."""
