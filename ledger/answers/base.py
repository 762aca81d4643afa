"""What all answers share."""

from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Evidence = Literal["reported", "reproducible", "verified", "replicated"]
State = Literal["distrusted", "withdrawn", "retracted", "invalidated", "superseded", "active"]
Outcome = Literal["confirms", "contradicts", "refutes", "inconclusive"]
Profile = Literal["source_native", "strict_exact"]
Number = int | float

Item = TypeVar("Item")


class Answer(BaseModel):
    """snake_case in Python, camelCase in JSON. What is unknown is null; fields may be added."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Page(Answer, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """The cursor of the next page."""


class Signed(Answer):
    """Where something stands in the log, and who put it there."""

    event: str
    index: int
    at: str
    signer: str
    signer_name: str | None
    operator: str | None


class Problem(Answer):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str
