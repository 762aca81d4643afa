"""Manifests: KernelIndex's eight kinds and the ledger's two, their validation and their digests.

A manifest stays the dictionary that was signed, typed by a TypedDict and checked by pydantic. Nothing is
converted or filled in, so what is digested is what was written.
"""
