"""Admitting and projecting a log's entries once more, each at its own position."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from ledger.admission.state import Admission
from ledger.audit.findings import AuditError, Finding
from ledger.audit.signed import blaming
from ledger.audit.sources.base import Leaf
from ledger.errors import Rejection, quoted
from ledger.events.inspection import Event
from ledger.limits import KIB, MIB
from ledger.node.extracts import Packed
from ledger.tlog.notes import VerifierKey
from ledger.tlog.tree import EMPTY_ROOT, Frontier, Head
from projections.audit.crews import Crew, Inspection, ThisProcess, ViewsFile, Workers

SHARE_BYTES = 512 * KIB
SHARES_IN_PROCESS = 8  # done sooner than workers would start
BATCH_BYTES = 16 * MIB
_SHARES_AHEAD = 12


class Replay:
    """The state that a replay keeps in a folder. The views never hold an entry that admission has not passed."""

    def __init__(self, folder: Path, key: VerifierKey, *, resume: bool, for_readers: bool) -> None:
        self.views = ViewsFile(folder / "views.db", for_readers)
        self._key = key
        self._admission = Admission(folder / "admission.db", key.name)
        with closing(self.views.open()) as projector:
            if not resume:
                self._admission.reset()
                projector.reset()
            self._projected = projector.size
            # The two files commit apart, so an interruption may leave one ahead of the other.
            self.saved = [
                Head(projector.size, projector.root or EMPTY_ROOT),
                Head(self._admission.size, self._admission.saved_root or EMPTY_ROOT),
            ]

    def take(
        self, edge: Frontier, leaves: Iterable[Leaf], on_growth: Callable[[int], None] = lambda size: None
    ) -> None:
        """Replay the leaves that follow `edge`, which grows with them."""
        shares = _Shares(leaves)
        first = list(islice(shares, SHARES_IN_PROCESS + 1))
        with closing((Workers if len(first) > SHARES_IN_PROCESS else ThisProcess)(self.views)) as crew:
            inspected = _inspected(crew, chain(first, shares))
            del first
            batch: list[Packed] = []
            weight = 0
            for leaf, inspection in inspected:
                at, event = self._admitted(edge.size, inspection)
                edge.append(leaf.hash)
                on_growth(edge.size)
                if edge.size > self._projected:
                    batch.append((at, event.extract))
                weight += len(leaf.entry)
                if weight >= BATCH_BYTES:
                    self._commit(crew, batch, edge)
                    batch, weight = [], 0
            self._commit(crew, batch, edge)
            crew.finish()
        if shares.failure:
            raise shares.failure

    def close(self) -> None:
        self._admission.close()

    def _admitted(self, index: int, inspection: Inspection) -> tuple[int, Event]:
        """Admit the entry at `index`, unless an earlier audit has, and was cut short before it wrote the views."""
        with blaming(index):
            if isinstance(inspection, Rejection):
                raise inspection
            if index == self._admission.size:
                self._admission.replay_inspected(*inspection)
        if index == 0 and (named := inspection[1].data["logKey"]) != str(self._key):
            cause = f"data.logKey: the ledger was created for the key {quoted(named, 200)}, not {self._key}"
            raise AuditError(Finding(cause, index))
        return inspection

    def _commit(self, crew: Crew, batch: list[Packed], edge: Frontier) -> None:
        if edge.size == self._admission.size:
            self._admission.save(edge.root)
        if edge.size > self._projected:
            crew.project(batch, edge.root)
            self._projected = edge.size


class _Shares:
    """Leaves in lists of a fair size. Reading runs ahead of admission, so a fault of the source is held back
    until the entries before it have been judged: a finding names the first bad entry."""

    def __init__(self, leaves: Iterable[Leaf]) -> None:
        self._leaves = iter(leaves)
        self.failure: AuditError | None = None

    def __iter__(self) -> "_Shares":
        return self

    def __next__(self) -> list[Leaf]:
        share, weight = [], 0
        try:
            while weight < SHARE_BYTES and (leaf := next(self._leaves, None)):
                share.append(leaf)
                weight += len(leaf.entry) + 100  # an empty entry weighs something too
        except AuditError as error:
            self.failure = error
        if not share:
            raise StopIteration
        return share


def _inspected(crew: Crew, shares: Iterable[list[Leaf]]) -> Iterator[tuple[Leaf, Inspection]]:
    started = ((share, crew.inspect([leaf.entry for leaf in share])) for share in shares)
    ahead = deque(islice(started, _SHARES_AHEAD))
    while ahead:
        share, result = ahead.popleft()
        ahead.extend(islice(started, 1))
        yield from zip(share, result(), strict=True)
