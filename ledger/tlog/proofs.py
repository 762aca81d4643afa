"""Inclusion and consistency proofs (RFC 6962, section 2.1), each as a pair of prove and check.

Both halves of a pair walk the same list of sibling ranges, so they cannot disagree on a proof's shape.
"""

from collections.abc import Sequence

from ledger.tlog.errors import VerificationError
from ledger.tlog.tree import HASH_BYTES, HashReader, node_hash, range_hash

_Range = tuple[int, int]


def prove_inclusion(hashes: HashReader, index: int, size: int) -> list[bytes]:
    """The hashes that lead from leaf `index` up to the root of the tree of `size` leaves."""
    return [range_hash(hashes, *sibling) for sibling in _inclusion_path(index, size)]


def check_inclusion(proof: Sequence[bytes], index: int, size: int, leaf: bytes, root: bytes) -> None:
    path = _inclusion_path(index, size)
    _check_shape([leaf, *proof], 1 + len(path))
    reached = leaf
    for (start, _), sibling in zip(path, proof, strict=True):
        reached = node_hash(sibling, reached) if start < index else node_hash(reached, sibling)
    if reached != root:
        raise VerificationError(f"the proof does not place this entry at index {index} of {size}")


def prove_consistency(hashes: HashReader, old_size: int, new_size: int) -> list[bytes]:
    """The hashes that show the tree of `old_size` leaves to be a prefix of that of `new_size`."""
    shared, path = _consistency_path(old_size, new_size)
    # A shared subtree that starts at leaf 0 is the old root, which the checker holds already.
    return [range_hash(hashes, *node) for node in ([shared, *path] if shared[0] else path)]


def check_consistency(
    proof: Sequence[bytes], old_size: int, new_size: int, old_root: bytes, new_root: bytes
) -> None:
    shared, path = _consistency_path(old_size, new_size)
    _check_shape(proof, len(path) + bool(shared[0]))
    old, *siblings = proof if shared[0] else [old_root, *proof]
    new = old
    for (start, _), sibling in zip(path, siblings, strict=True):
        if start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    if (old, new) != (old_root, new_root):
        raise VerificationError(f"the log of {new_size} entries does not extend the log of {old_size}")


def _inclusion_path(index: int, size: int) -> list[_Range]:
    if not 0 <= index < size:
        raise VerificationError(f"a log of {size} entries has no index {index}")
    path, start, end = [], 0, size
    while end - start > 1:
        (start, end), sibling = _descend(start, end, index)
        path.append(sibling)
    return path[::-1]


def _consistency_path(old_size: int, new_size: int) -> tuple[_Range, list[_Range]]:
    """The largest node of the new tree that ends where the old tree does, and its siblings upwards."""
    if not 0 < old_size <= new_size:
        raise VerificationError(f"no proof leads from a log of {old_size} entries to one of {new_size}")
    path, start, end = [], 0, new_size
    while end > old_size:
        (start, end), sibling = _descend(start, end, old_size - 1)
        path.append(sibling)
    return (start, end), path[::-1]


def _descend(start: int, end: int, leaf: int) -> tuple[_Range, _Range]:
    """The child of node [start, end) that holds `leaf`, and the other child."""
    middle = start + (1 << (end - start - 1).bit_length() - 1)
    left, right = (start, middle), (middle, end)
    return (left, right) if leaf < middle else (right, left)


def _check_shape(hashes: Sequence[bytes], count: int) -> None:
    if len(hashes) != count or any(len(each) != HASH_BYTES for each in hashes):
        raise VerificationError("the proof has the wrong number of hashes, or one of the wrong length")
