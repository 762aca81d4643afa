"""A run's state, and why it may have no rank."""

from collections.abc import Collection

from ledger.answers.base import State

# In order of precedence, each with the reason that it gives.
_REASONS: dict[State, str] = {
    "distrusted": "DISTRUSTED",
    "withdrawn": "WITHDRAWN",
    "retracted": "RETRACTED",
    "invalidated": "PROTOCOL_INVALIDATED",
    "superseded": "SUPERSEDED",
}


def state_of(marks: Collection[State]) -> State:
    """`marks` are all the states that apply."""
    return next((state for state in _REASONS if state in marks), "active") if marks else "active"


def ineligibility(status: str, marks: Collection[State], *, refuted: bool, undirected: bool) -> list[str]:
    """Every reason against a rank. A run ranks when there is none."""
    reasons = [] if status == "passed" else [f"STATUS_{status.upper()}"]
    if marks:
        reasons += [reason for state, reason in _REASONS.items() if state in marks]
    if refuted:
        reasons.append("REFUTED")
    if undirected:
        reasons.append("UNKNOWN_DIRECTION")
    return reasons
