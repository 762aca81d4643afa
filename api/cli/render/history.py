"""A run's audit trail."""

from collections.abc import Iterable

from api.cli.output import say
from api.phrases import (
    change_in_words,
    joined,
    moment,
    signer_of,
)
from ledger.answers.runs import HistoryItem


def print_history(items: Iterable[HistoryItem]) -> None:
    """One paragraph an event: index, time, type and signer; what it said; and what it changed."""
    history = list(items)
    width = max((len(str(item.index)) for item in history), default=0)
    indent = " " * (width + 8)
    for item in history:
        cause = joined(f"{moment(item.at)} UTC", item.type, signer_of(item), not item.direct and "indirectly")
        say(f"event {item.index:>{width}}  {cause}", indent + item.summary)
        if item.changes:
            say(f"{indent}⇒ {', '.join(map(change_in_words, item.changes))}")
