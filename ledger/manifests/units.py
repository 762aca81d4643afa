"""The units whose meaning the ledger knows."""

NANOSECONDS_IN = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
BYTES_IN = {"bytes": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
